import { createHash } from "node:crypto";
import { readingsOf } from "./recover.js";

const markOf = (text: string): string =>
  createHash("sha256").update(text.trim()).digest("base64url").slice(0, 11);

/** Marks of every text and number in some values, by which a later upgrade knows what the user gave. */
export function marksOf(values: unknown): string[] {
  const scalarsIn = (value: unknown): string[] =>
    typeof value === "object" ? Object.values(value ?? {}).flatMap(scalarsIn) : [String(value)];
  // Charts often ask for a password or a certificate in base64.
  const texts = scalarsIn(values).flatMap((text) => [text, Buffer.from(text, "base64").toString()]);
  return [...new Set(texts.map(markOf))];
}

/** Whether a field's text, as bytes, is one of the values that have these marks. */
export function wasGiven(bytes: string, marks: ReadonlySet<string>): boolean {
  const text = Buffer.from(bytes, "latin1").toString();
  return [text, ...readingsOf(text)].some((each) => marks.has(markOf(each)));
}
