import { load, YAMLException } from "js-yaml";
import { decodeJson } from "../../runtime/meta/decode.js";
import { exactCoreSchema } from "../exact-values.js";
import { type Marker, QUOTED, refuseMarker } from "./comment.js";
import { suggest } from "./errors.js";

const WHOLLY_QUOTED = /^(?:`[^`]*`|"(?:[^"\\]|\\[^])*"|'(?:[^'\\]|\\[^])*')$/;

/** Text without its enclosing quotes. Only `\\` and an escaped quote are escapes, so `\d` survives. */
export function unquote(text: string): string {
  if (!WHOLLY_QUOTED.test(text)) return text;
  const [quote, inner] = [text[0]!, text.slice(1, -1)];
  return quote === "`" ? inner : inner.replace(new RegExp(`\\\\([\\\\${quote}])`, "g"), "$1");
}

/** Text on one line. */
export function oneLine(text: string): string {
  return text.replace(/\s*[\t\n]\s*/g, " ").trim();
}

/** A marker's text, which may not be empty. */
export function textOf(marker: Marker): string {
  if (marker.text === "") refuseMarker(marker, "needs a value; write it after the marker");
  return unquote(marker.text);
}

/** A marker that is on by itself and also takes `true` or `false`. */
export function flagOf(marker: Marker): boolean {
  if (marker.text === "" || marker.text === "true") return true;
  if (marker.text === "false") return false;
  return refuseValue(marker, "nothing, true or false");
}

/** A marker's number. */
export function numberOf(marker: Marker): number {
  const value = Number(textOf(marker).replace(/(?<=\d)_(?=\d)/g, ""));
  return Number.isFinite(value) ? value : refuseValue(marker, "a number");
}

/** A marker's length or number of entries. */
export function countOf(marker: Marker): number {
  const value = numberOf(marker);
  return Number.isSafeInteger(value) && value >= 0
    ? value
    : refuseValue(marker, "a whole number from 0 up");
}

/** One of a few words, which `text` gives in any letter case. */
export function choiceOf<T extends string>(
  marker: Marker,
  choices: readonly T[],
  text = textOf(marker),
): T {
  return (
    choices.find((choice) => choice.toLowerCase() === text.toLowerCase()) ??
    refuseMarker(marker, `does not take ${JSON.stringify(text)}; ${suggest(text, choices)}`)
  );
}

/** Words that spaces, commas or semicolons separate, with or without brackets around them. */
export function wordsOf(marker: Marker, text = marker.text): string[] {
  const inner = /^\[[^]*\]$|^\{[^]*\}$/.test(text) ? text.slice(1, -1) : text;
  const words = inner.match(new RegExp(`(?:${QUOTED}|[^\\s,;])+`, "g"));
  return words?.map(unquote) ?? refuseMarker(marker, "needs a value; write it after the marker");
}

/** The value of JSON or of a JavaScript literal, or nothing if the text is neither. */
export function parseLiteral(text: string): unknown {
  try {
    return decodeJson(text);
  } catch {
    if (WHOLLY_QUOTED.test(text)) return unquote(text);
    if (!/^[[{]/.test(text)) return undefined;
  }
  try {
    // YAML's flow style takes bare keys, single quotes and trailing commas, but wants a space after a colon.
    const spaced = text.replace(new RegExp(`${QUOTED}|([{,]\\s*\\w+:)`, "g"), (match, key) =>
      key ? `${match} ` : match,
    );
    return load(spaced, { schema: exactCoreSchema, maxAliases: 0 });
  } catch (error) {
    if (error instanceof YAMLException) return undefined;
    throw error;
  }
}

/** A marker's arguments. */
export interface Arguments<Key extends string> {
  /** The text before the first `key=`, as written. */
  readonly lead: string;
  readonly named: Partial<Record<Key, string>>;
}

const ASSIGNMENT = new RegExp(`${QUOTED}|(?<=^|[\\s,])(?<key>[A-Za-z]+)\\s*=(?!=)`, "g");

/** Reads `key=value` pairs, or an object literal. Keys are matched in any letter case. */
export function argumentsOf<Key extends string>(
  marker: Marker,
  keys: readonly Key[],
  aliases: Readonly<Record<string, Key>> = {},
): Arguments<Key> {
  const { text } = marker;
  const named: Arguments<Key>["named"] = {};
  function set(given: string, value: string): void {
    const word = choiceOf(marker, [...keys, ...Object.keys(aliases)], given);
    const key = aliases[word] ?? (word as Key);
    if (key in named) refuseMarker(marker, `has ${key} twice; keep one`);
    named[key] = value;
  }

  const literal = text.startsWith("{") && text.endsWith("}") ? parseLiteral(text) : undefined;
  if (literal) {
    for (const [key, value] of Object.entries(literal)) set(key, String(value));
    return { lead: "", named };
  }
  const starts = [...text.matchAll(ASSIGNMENT)].filter((match) => match.groups?.key);
  const between = (from: number, to?: number): string =>
    text.slice(from, to).trim().replace(/\s*,$/, "");
  starts.forEach((match, index) => {
    set(
      match.groups!.key!,
      unquote(between(match.index + match[0].length, starts[index + 1]?.index)),
    );
  });
  return { lead: between(0, starts[0]?.index), named };
}

function refuseValue(marker: Marker, expected: string): never {
  const advice = marker.text.includes("\n") ? "; put the description before the markers" : "";
  return refuseMarker(marker, `takes ${expected}, not ${JSON.stringify(marker.text)}${advice}`);
}
