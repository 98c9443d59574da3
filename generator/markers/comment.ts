import { closest, type Place, refuse } from "./errors.js";
import {
  documentationTags,
  isKindMarker,
  type MarkerName,
  markerNames,
  repeatable,
} from "./vocabulary.js";

/** One marker of a doc comment. */
export interface Marker {
  readonly name: MarkerName;
  /** The name as it was written, with its `@`. */
  readonly spelling: string;
  /** All that follows the name. */
  readonly text: string;
  /** The way from the marked value to the one that is meant, as in `@items:pattern`. */
  readonly within: readonly ("items" | "values")[];
  readonly place: Place;
}

/** What doc comments say about a type or a field. */
export interface Notes {
  readonly description?: string | undefined;
  readonly markers: readonly Marker[];
}

/** Ends the run because of a marker. `problem` continues a sentence that starts with its name. */
export function refuseMarker(marker: Marker, problem: string): never {
  return refuse(marker.place, `${marker.spelling} ${problem}`);
}

/** A closed string of CEL or of a marker's arguments. An apostrophe within a word opens none. */
export const QUOTED =
  /`[^`]*`|(?<=^|\W|\b[bB])(?:"""[^]*?"""|'''[^]*?'''|"(?:[^"\\]|\\[^])*"|'(?:[^'\\\n]|\\.)*')|\b[rR](?:"[^"\n]*"|'[^'\n]*')/
    .source;

const HEAD = /[A-Za-z][\w:.-]*/.source;
const AT_LINE_START = new RegExp(`^\\s*([@+])(${HEAD})(?![\\w:./-])`);
const inlineTags = (skipped: string): RegExp =>
  new RegExp(`${skipped}|(?<=\\s)@(?<head>${HEAD})(?=[\\s=]|$)`, "g");
const AFTER_PROSE = inlineTags("```[^]*?```|`[^`]*`");
const AFTER_PATTERN = inlineTags(`^[\\s=]*(?:${QUOTED})`);
const AFTER_VALUE = inlineTags(QUOTED);

/** A tag with its text or, without a head, the prose that opens a comment. */
interface Block {
  head?: string;
  text: string;
  line: number;
}

/** Reads a doc comment. `strict` refuses tags that are neither markers nor documentation. */
export function parseComment(comment: string, start: Place, strict: boolean): Notes {
  const [prose, ...tags] = blocksOf(comment, start.line).flatMap(splitAtInlineTags);
  const markers: Marker[] = [];
  for (const { head, text, line } of tags) {
    const place = { file: start.file, line };
    const { word, within, rest } = parseHead(head!);
    const name = markerNames.get(word);
    if (name === undefined) {
      if (strict && !documentationTags.has(word)) refuseUnknown(word, place);
      continue;
    }
    const value = (rest ? rest + text : text.replace(/^=/, "")).trim();
    const marker = { name, spelling: `@${word}`, text: value, within, place };
    if (isDocumentation(marker)) continue;
    const isTwin = (other: Marker): boolean =>
      other.name === name && other.within.join() === within.join();
    if (!repeatable.has(name) && markers.some(isTwin)) {
      refuseMarker(marker, "is given twice in this comment; keep one");
    }
    if (within.length > 0 && isKindMarker(name)) {
      refuseMarker(marker, `describes a kind; remove "${within.join(":")}:"`);
    }
    markers.push(marker);
  }
  const description = [prose!, ...markers.filter(({ name }) => name === "description")]
    .map(({ text }) => text.trim())
    .filter(Boolean)
    .join("\n\n");
  return {
    description: description || undefined,
    markers: markers.filter(({ name }) => name !== "description"),
  };
}

/** The marker that opens a line of a comment which is no doc comment, if there is one. */
export function markerInPlainComment(comment: string): string | undefined {
  const lines = comment.startsWith("//") ? [comment.slice(2)] : linesOf(comment.slice(2, -2));
  const heads = lines.map((line) => AT_LINE_START.exec(line)?.[2] ?? "");
  return heads.find((head) => {
    const name = markerNames.get(parseHead(head).word);
    return name !== undefined && name !== "deprecated" && name !== "example";
  });
}

function linesOf(body: string): string[] {
  return body
    .split(/\r\n?|\n/)
    .map((line, index) => (index === 0 ? line : line.replace(/^\s*\* ?|^\s+/, "")));
}

function blocksOf(comment: string, firstLine: number): Block[] {
  const blocks: Block[] = [{ text: "", line: firstLine }];
  let isFenced = false;
  // The backslash is the only way to keep a comment from ending there.
  linesOf(comment.slice(3, -2).replaceAll("*\\/", "*/")).forEach((text, index) => {
    if (/^\s*```[^`]*$/.test(text)) isFenced = !isFenced;
    const [start, sign, head] = (!isFenced && AT_LINE_START.exec(text)) || [];
    // Go's "+" opens a marker too, so that markers which were pasted from Go are not lost.
    const isGo = head && (isKnown(head) || /:./.test(head) || text[start!.length] === "=");
    const isTag = head !== undefined && (sign === "@" || isGo);
    if (isTag) blocks.push({ head, text: text.slice(start!.length), line: firstLine + index });
    else blocks.at(-1)!.text += index === 0 ? text : `\n${text}`;
  });
  return blocks;
}

/** Within a line, only a known tag or a near miss is one, so that `@daily` stays text. */
function splitAtInlineTags(block: Block): Block[] {
  const name = block.head && markerNames.get(parseHead(block.head).word);
  const finder = !name ? AFTER_PROSE : name === "pattern" ? AFTER_PATTERN : AFTER_VALUE;
  for (const match of block.text.matchAll(finder)) {
    const head = match.groups?.head;
    if (head === undefined || head.endsWith(".")) continue;
    if (!isKnown(head) && !closest(parseHead(head).word, markerNames.keys())) continue;
    const before = block.text.slice(0, match.index);
    const line = block.line + before.split("\n").length - 1;
    const text = block.text.slice(match.index + match[0].length);
    return [{ ...block, text: before }, ...splitAtInlineTags({ head, text, line })];
  }
  return [block];
}

function isKnown(head: string): boolean {
  const { word } = parseHead(head);
  return markerNames.has(word) || documentationTags.has(word);
}

/** Takes apart `items:pattern` and kubebuilder's long forms, such as `kubebuilder:printcolumn:name`. */
function parseHead(head: string): { word: string; within: Marker["within"]; rest: string } {
  const parts = head.replace(/^TJS-/, "").split(/[:.]/).filter(Boolean);
  const within: ("items" | "values")[] = [];
  while (parts.length > 1) {
    const [part] = parts;
    if (part === "items" || part === "values") within.push(part);
    else if (!["kubebuilder", "k8s", "validation", "pruning"].includes(part!)) break;
    parts.shift();
  }
  return { word: parts[0] ?? "", within, rest: parts.slice(1).join(" ") };
}

/** Some markers share a name with a documentation tag, and their values tell them apart. */
function isDocumentation({ name, spelling, text }: Marker): boolean {
  if (spelling === "@const" && text === "") return true;
  if (name === "type" || name === "enum") return /^\{(?!integer\})[^,;]*\}/.test(text);
  return name === "kind" && /^(class|constant|event|function|interface|member|typedef)$/.test(text);
}

const REMEDIES: Readonly<Record<string, string>> = {
  min: "use @minimum, @minLength or @minItems",
  max: "use @maximum, @maxLength or @maxItems",
  int: "did you mean @integer?",
  int32: "use @format int32",
  int64: "use @format int64",
  regex: "did you mean @pattern?",
  unique: "use @listType set",
  cel: "use @rule",
  "x-kubernetes-validations": "use one @rule for each",
  messageExpression: 'add messageExpression="..." to its @rule',
  apiVersion: "use @group and @version",
  rbac: "remove it, as RBAC follows from what the Manager is given",
  items: "join it to the marker for the items, as in @items:maxLength 63",
  status: "use @subresource status",
  scale: "use @subresource scale",
  cluster: "use @scope Cluster",
  namespaced: "use @scope Namespaced",
  oneOf: "use @exactlyOneOf with the names of the fields",
  anyOf: "use @atLeastOneOf with the names of the fields",
};

function refuseUnknown(word: string, place: Place): never {
  const near = closest(word, [...markerNames.keys(), ...documentationTags]);
  const remedy = Object.hasOwn(REMEDIES, word)
    ? REMEDIES[word]
    : near !== undefined
      ? `did you mean @${near}?`
      : "remove it or, if it is text, put it in backticks";
  return refuse(place, `@${word} is not a marker; ${remedy}`);
}
