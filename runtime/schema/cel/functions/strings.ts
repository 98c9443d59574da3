import { compilePattern } from "../../keywords.js";
import { noOverload } from "../library.js";
import { interpolate } from "./interpolate.js";
import type { Functions } from "./table.js";

// CEL counts in code points, where JavaScript counts in UTF-16 units.
const lengthOf = (text: string): bigint => BigInt([...text].length);

function substring(text: string, start: bigint, end?: bigint): string {
  const characters = [...text];
  if (end !== undefined && start > end)
    throw new Error(`invalid substring range. start: ${start}, end: ${end}`);
  const stray = [start, end ?? start].find((index) => index < 0 || index > characters.length);
  if (stray !== undefined) throw new Error(`index out of range: ${stray}`);
  return characters.slice(Number(start), Number(end ?? characters.length)).join("");
}

function search(
  method: "indexOf" | "lastIndexOf",
  text: string,
  part: string,
  from: bigint,
): bigint {
  if (part === "") return from;
  if (from >= lengthOf(text)) return -1n;
  if (from < 0) throw new Error(`index out of range: ${from}`);
  const index = text[method](part, substring(text, 0n, from).length);
  return index < 0 ? -1n : lengthOf(text.slice(0, index));
}

/** The last of `limit` parts holds all the rest. */
function split(text: string, separator: string, limit = -1n): string[] {
  const parts = separator === "" ? [...text] : text.split(separator);
  if (limit < 0 || limit >= parts.length) return parts;
  const last = Number(limit) - 1;
  return last < 0 ? [] : [...parts.slice(0, last), parts.slice(last).join(separator)];
}

function replace(text: string, part: string, replacement: string, limit = -1n): string {
  const pieces = part === "" ? ["", ...text, ""] : text.split(part);
  return pieces.reduce(
    (done, piece, i) => done + (limit < 0 || i <= limit ? replacement : part) + piece,
  );
}

function join(parts: unknown[], separator = ""): string {
  if (parts.every((part) => typeof part === "string")) return parts.join(separator);
  throw noOverload();
}

function findAll(text: string, pattern: string, limit = -1n): string[] {
  const matcher = compilePattern(pattern).matcher(text);
  const found: string[] = [];
  for (let end = -1; (limit < 0 || found.length < limit) && matcher.find(); end = matcher.end()) {
    // Go skips an empty match that directly follows another.
    if (matcher.end() !== end) found.push(matcher.group() ?? "");
  }
  return found;
}

const matches = (text: string, pattern: string): boolean => compilePattern(pattern).test(text);

/** The extended strings, and Kubernetes' regular expressions. */
export const stringFunctions: Functions = {
  "string.charAt(int): string": (text: string, index: bigint) =>
    [...substring(text, index)][0] ?? "",
  "string.indexOf(string): int": (text: string, part: string) => search("indexOf", text, part, 0n),
  "string.indexOf(string, int): int": search.bind(null, "indexOf"),
  "string.lastIndexOf(string): int": (text: string, part: string) =>
    text.includes(part) ? lengthOf(text.slice(0, text.lastIndexOf(part))) : -1n,
  "string.lastIndexOf(string, int): int": search.bind(null, "lastIndexOf"),
  "string.lowerAscii(): string": (text: string) =>
    text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  "string.upperAscii(): string": (text: string) =>
    text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
  "string.replace(string, string): string": replace,
  "string.replace(string, string, int): string": replace,
  "string.split(string): list(string)": split,
  "string.split(string, int): list(string)": split,
  "string.substring(int): string": substring,
  "string.substring(int, int): string": substring,
  "string.trim(): string": (text: string) =>
    text.replace(/^\p{White_Space}+|(?<!\p{White_Space})\p{White_Space}+$/gu, ""),
  "list(string).join(): string": join,
  "list(string).join(string): string": join,
  "string.format(list(dyn)): string": interpolate,
  "strings.quote(string): string": (text: string) => {
    const letterOf = (character: string): string => "abtnvfr"[character.charCodeAt(0) - 7] ?? "";
    const escape = (c: string): string =>
      letterOf(c) ? `\\${letterOf(c)}` : /["\\]/.test(c) ? `\\${c}` : c;
    return `"${text.replace(/["\\\p{Cc}]/gu, escape)}"`;
  },

  "matches(string, string): bool": matches,
  "string.matches(string): bool": matches,
  "string.find(string): string": (text: string, pattern: string) =>
    findAll(text, pattern, 1n)[0] ?? "",
  "string.findAll(string): list(string)": findAll,
  "string.findAll(string, int): list(string)": findAll,
};
