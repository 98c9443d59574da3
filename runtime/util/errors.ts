/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  // Node reports a host whose every address refused as an AggregateError with no message.
  if (error instanceof AggregateError && error.message === "")
    return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** An error's class, for places that more people read than the log. It cannot be a user's value. */
export function typeOfError(error: unknown): string {
  return error instanceof Error && /^[A-Z][A-Za-z]{0,63}$/.test(error.name) ? error.name : "Error";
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

/**
 * Keeps an error's first frames, and follows them with those of whoever awaits it here. Its own may
 * end at a socket, or be used up inside this package.
 */
export function restack(error: unknown): unknown {
  if (!(error instanceof Error) || !Object.isExtensible(error)) return error;
  const here = { stack: "" };
  Error.captureStackTrace(here, restack);
  const [own = [], callers = []] = [error.stack, here.stack].map((each) =>
    each?.split(/\n(?= +at )/),
  );
  error.stack = [...own.slice(0, 4), ...callers.slice(1)].join("\n");
  return error;
}
