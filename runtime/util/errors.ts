/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  // Node reports a host whose every address refused as an AggregateError with no message.
  if (error instanceof AggregateError && error.message === "")
    return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** `JSON.parse`, with an error that does not quote the text, which may hold secrets. */
export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new SyntaxError(`${what} is not valid JSON (${text.length} characters)`);
  }
}
