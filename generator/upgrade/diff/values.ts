import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { checkKeywords } from "../../../runtime/schema/keywords.js";
import { shorten } from "../../../runtime/util/text.js";
import { remedies, type Report } from "./finding.js";

const SIZES = ["Length", "Items", "Properties"] as const;

/** The keywords that `compareValues` answers for. */
export const valueKeywords: readonly string[] = [
  ...SIZES.flatMap((size) => [`min${size}`, `max${size}`]),
  ..."enum format pattern multipleOf minimum maximum exclusiveMinimum exclusiveMaximum".split(" "),
];

/** The formats that hold every value of a type. */
const WIDEST: Readonly<Record<string, string>> = {
  integer: "int64",
  number: "double",
  string: "password",
};

/** A part of a CRD, short enough for a message. */
export const show = (value: unknown): string => shorten(stringifyJson(value), 120);

/** Says how a setting changed. */
export function describe(name: string, was: unknown, is: unknown): string {
  if (was === undefined) return `${name} ${show(is)} is added`;
  if (is === undefined) return `${name} ${show(was)} is removed`;
  return `${name} changes from ${show(was)} to ${show(is)}`;
}

/** Compares the keywords that limit a value of one type. */
export function compareValues(old: JsonSchema, next: JsonSchema, report: Report): void {
  const tighter = (keyword: keyof JsonSchema, doubt = ""): void => {
    // Where the old values are listed, each can simply be tried.
    const only = { [keyword]: next[keyword] };
    const passes = (value: unknown): boolean => checkKeywords(value, only, "", "").length === 0;
    if (/^(m..Length|pattern)$/.test(keyword) && old.enum?.every(passes)) return;
    report("refused", describe(keyword, old[keyword], next[keyword]) + doubt, remedies.tightened);
  };
  const wider = (keyword: keyof JsonSchema): void =>
    report("warning", describe(keyword, old[keyword], next[keyword]), remedies.widened);

  for (const size of SIZES) {
    if ((next[`min${size}`] ?? 0) > (old[`min${size}`] ?? 0)) tighter(`min${size}`);
    if ((next[`max${size}`] ?? Infinity) < (old[`max${size}`] ?? Infinity)) tighter(`max${size}`);
  }
  for (const [bound, exclusive, sign] of [
    ["minimum", "exclusiveMinimum", -1],
    ["maximum", "exclusiveMaximum", 1],
  ] as const) {
    const [was, is] = [old[bound], next[bound]];
    if (is === undefined || (was === is && old[exclusive] === next[exclusive])) continue;
    if (!isUsable(is, next)) tighter(bound, ", which its type cannot hold");
    else if (was === undefined) tighter(bound);
    else if (reachesLess([sign * is, next[exclusive]], [sign * was, old[exclusive]], old.type))
      tighter(was === is ? exclusive : bound);
  }
  if (next.multipleOf !== undefined && next.multipleOf !== old.multipleOf) {
    const isWhole = [old.multipleOf, next.multipleOf].every(Number.isInteger);
    if (!isWhole || old.multipleOf! % next.multipleOf !== 0) tighter("multipleOf");
  }

  if (old.pattern !== next.pattern) {
    if (next.pattern === undefined) wider("pattern");
    else tighter("pattern", old.pattern ? ", which may match less" : "");
  }
  const widest = WIDEST[old.type ?? ""];
  if ((old.format ?? widest) !== (next.format ?? widest)) {
    if ((next.format ?? widest) === widest) wider("format");
    else tighter("format");
  }

  if (!next.enum) return old.enum && wider("enum");
  if (!old.enum) return tighter("enum");
  const [removed, added] = [missing(old.enum, next.enum), missing(next.enum, old.enum)];
  if (removed.length > 0) report("refused", `enum loses ${show(removed)}`, remedies.tightened);
  if (added.length > 0) report("warning", `enum gains ${show(added)}`, remedies.widened);
}

/** The values of one list that another lacks. */
export function missing<T>(values: readonly T[] = [], among: readonly T[] = []): T[] {
  const present = new Set(among.map((value) => stringifyJson(value)));
  return values.filter((value) => !present.has(stringifyJson(value)));
}

/** The server casts a bound to the field's type, and refuses every value if that fails. */
function isUsable(bound: number, { type, format }: JsonSchema): boolean {
  if (format === "int32") return bound === (bound | 0);
  return Math.abs(bound) < 2 ** 63 && (type !== "integer" || Number.isInteger(bound));
}

type UpperBound = readonly [limit: number, isExclusive: boolean | undefined];

function reachesLess([a, aIsOpen]: UpperBound, [b, bIsOpen]: UpperBound, type?: string): boolean {
  if (type === "integer" && Number.isSafeInteger(a) && Number.isSafeInteger(b))
    return a - (aIsOpen ? 1 : 0) < b - (bIsOpen ? 1 : 0);
  // The server holds a whole number to a bound without its fraction.
  return a < b || (Math.trunc(a) === Math.trunc(b) && aIsOpen === true && !bIsOpen);
}
