import { YAMLException } from "js-yaml";
import { type Fields, isObject } from "../../util/json.js";
import { decodeJson } from "../decode.js";
import { InputError } from "./error.js";
import { limits } from "./limits.js";
import { lineAt, lineOf, type Path, readYaml } from "./yaml.js";

/** One object of a file. */
export interface Manifest {
  readonly object: Fields;
  /** `file:line` of the object, or of the field at `path` within it. Slow: call it for errors only. */
  readonly placeOf: (path?: Path) => string;
}

/**
 * Reads YAML or JSON as kubectl does, in UTF-8 or UTF-16. Empty documents are left out and lists
 * are unwrapped. Throws `InputError`, with the file and line.
 */
export function parseManifests(input: Uint8Array | string, sourceName: string): Manifest[] {
  return [...eachManifest(input, sourceName)];
}

/** The same, parsing each document when it is asked for, so that the caller can let go of earlier ones. */
export function* eachManifest(input: Uint8Array | string, sourceName: string): Iterable<Manifest> {
  if (input.length > limits.bytes) {
    throw new InputError(`${sourceName}: larger than the limit of ${limits.bytes / 2 ** 20} MiB`);
  }
  // Files joined with `cat` have byte order marks in their midst.
  const text = (typeof input === "string" ? input : decodeText(input, sourceName)).replace(
    /^\uFEFF/gm,
    "",
  );
  const manifests: Manifest[] = [];

  function collect(value: unknown, locate: (path: Path) => number, implied?: Fields): void {
    const placeOf = (path: Path = []): string => `${sourceName}:${locate(path)}`;
    if (value === null || value === undefined) return;
    if (Array.isArray(value)) {
      value.forEach((item, index) => collect(item, (path) => locate([index, ...path]), implied));
    } else if (!isObject(value)) {
      throw new InputError(`${placeOf()}: expected an object with fields, not a ${typeof value}`);
    } else if (isList(value)) {
      collect(value.items, (path) => locate(["items", ...path]), typeOfItems(value));
    } else {
      manifests.push({ object: implied ? { ...implied, ...value } : value, placeOf });
    }
  }

  const budget = { values: limits.aliasedValues };
  let offset = 0;

  for (const part of documentsOf(text)) {
    const partStart = offset;
    offset += part.length;
    const linesBefore = (start = 0): number => lineAt(text, partStart + start) - 1;
    try {
      const json = readJson(part);
      for (const { value, start, end } of json ?? []) {
        collect(value, (path) => linesBefore(start) + lineOf(part.slice(start, end), [0, ...path]));
      }
      if (!json) collect(readYaml(part, budget), (path) => linesBefore() + lineOf(part, path));
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      throw explain(error.reason, linesBefore() + (error.mark?.line ?? 0) + 1, text, sourceName);
    }
    yield* manifests.splice(0);
  }
}

/** Cuts text before each `---` line, so that the parser's working data does not grow with the file. */
function documentsOf(text: string): string[] {
  // A directive belongs to the document after it.
  if (text.startsWith("%") || text.includes("\n%")) return [text];
  const starts = [0, ...Array.from(text.matchAll(/\n---\s/g), ({ index }) => index + 1)];
  return starts.map((start, index) => text.slice(start, starts[index + 1]));
}

/** A list has no name, unlike a custom resource whose kind happens to end in `List`. */
export function isList(object: Fields): object is Fields & { kind: string } {
  const { kind, metadata } = object;
  const isNamed = isObject(metadata) && Boolean(metadata.name);
  return typeof kind === "string" && kind.endsWith("List") && "items" in object && !isNamed;
}

/** The `apiVersion` and `kind` that the server leaves out of the items of a list of one kind. */
export function typeOfItems(list: Fields & { kind: string }): Fields | undefined {
  const kind = list.kind.slice(0, -"List".length);
  return kind === "" ? undefined : { apiVersion: list.apiVersion, kind };
}

/** What to say of text that Helm has yet to fill in. */
export const unrenderedTemplate =
  "is an unrendered Helm template; render it with `helm template` first";

/** Finds what only a Helm template has. */
export const helmAction =
  /\{\{-?\s*(\/\*|\$\w|(if|with|range|include|template|tpl|define|toYaml|\$?\.(Values|Release|Chart|Files))\b)/;

/** What comes with text that was copied from elsewhere, and that the parser only stumbles over. */
const slips: [RegExp, string][] = [
  [/^```/m, "remove the Markdown fence"],
  [/^[ \t]*\/[/*]/m, "remove the comment, which JSON does not allow"],
  [/^ *\u00a0|:\u00a0/m, "replace the no-break space with a plain one"],
];

/** The parser's own message quotes the text, which may be a Secret. */
function explain(reason: string, line: number, text: string, sourceName: string): InputError {
  const error = (line: number, problem: string): InputError =>
    new InputError(`${sourceName}:${line}: ${problem}`);

  const action = helmAction.exec(text);
  if (action || text.split("\n")[line - 1]?.includes("{{")) {
    return error(action ? lineAt(text, action.index) : line, `this ${unrenderedTemplate}`);
  }
  for (const [pattern, fix] of slips) {
    const at = text.search(pattern);
    const slipLine = at < 0 ? Infinity : lineAt(text, at);
    if (Math.abs(line - slipLine) <= 2) return error(slipLine, `not valid YAML or JSON; ${fix}`);
  }
  // A password that starts with `*` or `!` is read as an alias or a tag, which the parser then names.
  const named = /\b(alias|tag)\b/.exec(reason)?.[1];
  if (!named || !/"|!<|: /.test(reason)) return error(line, `not valid YAML or JSON: ${reason}`);
  const [fault, sign] = named === "alias" ? ["unidentified alias", "*"] : ["unusable tag", "!"];
  return error(
    line,
    `not valid YAML or JSON: ${fault}; put text that starts with ${sign} in quotes`,
  );
}

/** The text of a file in UTF-8 or, after a byte order mark, UTF-16. Throws `InputError` for anything else. */
export function decodeText(bytes: Uint8Array, sourceName: string): string {
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const text = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(text, text.indexOf("\uFFFD"));
    throw new InputError(
      `${sourceName}:${line}: not valid ${encoding} text; save the file as UTF-8`,
    );
  }
}

/** The values of a stream of JSON objects, as `jq` prints one, or nothing when the text is not that. */
function readJson(text: string): { value: unknown; start: number; end: number }[] | undefined {
  if (!/^\s*[{[]/.test(text)) return undefined;
  const isMeantAsJson = /^[\s[]*\{\s*["/]/.test(text);
  const values = [];
  let depth = 0;
  let start = 0;
  try {
    for (let at = 0; at < text.length; at++) {
      const char = text[at];
      if (char === '"') {
        for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
      } else if (char === "/" && isMeantAsJson && "/*".includes(text[at + 1]!)) {
        // As YAML, the comment would become part of the next key.
        YAMLException.throwAt(text, at, "JSON does not allow comments; remove the comment");
      } else if (char === "{" || char === "[") {
        if (++depth > limits.depth) return undefined;
      } else if (char === "#" || (depth === 0 && char === "-")) {
        return undefined;
      } else if ((char === "}" || char === "]") && --depth === 0) {
        values.push({
          value: decodeJson(text.slice(start, at + 1)),
          start,
          end: at + 1,
        });
        start = at + 1;
      }
    }
  } catch (error) {
    if (error instanceof YAMLException) throw error;
    // Flow-style YAML starts like JSON, and the YAML parser gives faults a line.
    return undefined;
  }
  return text.slice(start).trim() === "" ? values : undefined;
}
