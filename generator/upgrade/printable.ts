import type { UnknownObject } from "../../runtime/meta/object.js";

/** A shorter text is no secret, and would be found inside the message's own words. */
const SHORTEST_SECRET = 4;

/** Joins lines that quote names and messages, which must not steer a terminal or forge a line. */
export function printable(lines: readonly string[]): string {
  return lines.map((line) => line.replace(/\p{Cc}/gu, " ")).join("\n");
}

/** A message less the texts of an object, which a webhook or a policy may have quoted. */
export function withoutValues(message: string, object: UnknownObject): string {
  const { apiVersion: _1, kind: _2, metadata, ...content } = object;
  const spellings = [...textsOf([content, metadata.annotations])]
    .filter((text) => text.length >= SHORTEST_SECRET)
    .flatMap((text) => [text, JSON.stringify(text).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  return spellings.reduce((rest, text) => rest.replaceAll(text, "***"), message);
}

function* textsOf(value: unknown): Iterable<string> {
  if (typeof value === "string") yield value;
  else for (const each of Object.values(value ?? {})) yield* textsOf(each);
}
