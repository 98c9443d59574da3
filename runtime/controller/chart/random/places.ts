import type { UnknownObject } from "../../../meta/object.js";
import { asBytes, difference, idOf, rollsPods, type Span, textsOf, wholeWords } from "./fields.js";
import { type Call, pinsOf, varied } from "./functions.js";
import type { Run, Runs } from "./runs.js";

/** A field that depends on a random value. */
export interface Place {
  readonly field: string;
  /** What is before the value on its line, back to any other random value. */
  readonly lead: string;
  /** Whether the field is just the value. */
  readonly isWhole: boolean;
}

/** A call, and where its value lands. */
export interface Draw extends Call {
  readonly places: readonly Place[];
  /** Of a certificate that was taken over, the parts that the cluster did not have. */
  readonly unknown?: readonly string[] | undefined;
}

const LEAD_LENGTH = 80;
/** Up to this many calls of one site are varied one by one. */
const FEW = 8;

/** Finds where each call's value lands, in whatever form, by varying it and seeing what changes. */
export async function locate(base: Run, runs: Runs): Promise<Draw[]> {
  const groups = [...groupBy(base.calls, ({ site }) => [site]).values()].flatMap(groupsOf);
  runs.checkRoomFor(groups.length);
  const pins = pinsOf(base.calls);
  const names = base.objects.map(({ metadata }) => metadata.name!.split(/\b/));
  const exact = textsOf(base.objects, base.objects.map(byPosition));
  const spans = new Map<Call, Map<string, Span>>();
  const loops = new Map(base.calls.map(({ id, items, labels }) => [id, { items, labels }]));
  for (const group of groups) {
    // A chart may check a value, and refuse the one that was chosen.
    const { objects, calls } =
      (await runs.attempt(varied(pins, group))) ??
      (await runs.attempt(pinsOf(base.calls.filter((call) => !group.includes(call))))) ??
      base;
    for (const { id, items } of calls) {
      const known = loops.get(id);
      if (known) loops.set(id, withoutRandomItems(known, items));
    }
    const paired = pairedWith(base.objects, objects);
    for (const [at, { metadata }] of paired.entries()) {
      const words = new Set(metadata.name?.split(/\b/));
      if (metadata.name) names[at] = names[at]!.map((word) => (words.has(word) ? word : "*"));
    }
    const other = textsOf(paired, paired.map(byPosition));
    const changes = new Map<string, Span>();
    for (const [field, text] of exact)
      if (text !== other.get(field)) changes.set(field, difference(text, other.get(field) ?? ""));
    for (const call of group) spans.set(call, common(spans.get(call) ?? changes, changes));
  }

  const ids = base.objects.map((object, at) =>
    idOf({ ...object, metadata: { name: names[at]!.join("") } }),
  );
  const places = new Map<Call, Place[]>(base.calls.map((call) => [call, []]));
  for (const [path, calls] of groupBy(base.calls, (call) => spans.get(call)!.keys())) {
    const text = exact.get(path)!;
    const field = path.replace(/^\d+/, (at) => ids[Number(at)]!);
    const found = calls.map((call) => ({
      call,
      span: spanOf(call, text, spans.get(call)!.get(path)!),
    }));
    let last = 0;
    for (const { call, span } of found.sort((a, b) => a.span[0] - b.span[0])) {
      const before = text.slice(
        Math.max(span[0] - LEAD_LENGTH, last > span[0] ? 0 : last),
        span[0],
      );
      const isWhole = text === asBytes(call.value[0]!);
      places.get(call)!.push({ field, lead: before.split("\n").at(-1)!, isWhole });
      last = span[1];
    }
  }
  const objectOf = (field: string): string => field.split("/", 1)[0]!;
  const contents = groupBy(textsOf(base.objects, ids), ([field]) => [objectOf(field)]);
  const words = new Map(
    Array.from(contents, ([id, texts]) => [id, wordsOf(texts.map(([, text]) => text).join(" "))]),
  );
  return base.calls.map((call) => {
    // A checksum of everything says nothing about a value that has a place of its own.
    const own = places.get(call)!.filter(({ field }) => !rollsPods(field));
    const draw = { ...call, ...loops.get(call.id), places: own[0] ? own : places.get(call)! };
    return isForOneItem(draw, (field) => words.get(objectOf(field)) ?? "")
      ? draw
      : { ...draw, labels: [] };
  });
}

const wordsOf = (text: string): string =>
  ` ${text} `.toLowerCase().replace(/[^a-z\d\x80-\xff]+/g, " ");

/** Whether a value stands by its item's name or number. A loop's first item may make one for all. */
function isForOneItem({ labels, places }: Draw, wordsAround: (field: string) => string): boolean {
  const names = labels.flat().map((name) => wordsOf(asBytes(name)));
  const isItems = ({ field }: Place): boolean =>
    /\d(\/|[^/]*$)/.test(field) ||
    names.some((name) => wordsOf(field).includes(name) || wordsAround(field).includes(name));
  return places.some(isItems) && places.every((place) => !place.isWhole || isItems(place));
}

type Loops = Pick<Call, "items" | "labels">;

/** An item that is itself random, such as a made-up user name, has only its position. */
function withoutRandomItems({ items, labels }: Loops, others: readonly string[]): Loops {
  return {
    items: items.map((item, at) => (item === others[at] ? item : "#")),
    labels: labels.map((each, at) => (items[at] === others[at] ? each : [])),
  };
}

/** The calls to vary together. No two are in the same groups, so a loop of 1,000 takes 20 runs. */
function groupsOf(calls: readonly Call[]): Call[][] {
  if (calls.length <= FEW) return calls.map((call) => [call]);
  const bits = Array.from({ length: Math.ceil(Math.log2(calls.length)) }, (_, bit) => bit);
  return bits.flatMap((bit) =>
    [0, 1].map((digit) => calls.filter((_, at) => ((at >> bit) & 1) === digit)),
  );
}

const byPosition = (_: unknown, at: number): string => String(at);

/** A name may be random, so objects are paired by their order, unless a random value decides how many there are. */
function pairedWith(base: readonly UnknownObject[], others: UnknownObject[]): UnknownObject[] {
  if (base.length === others.length) return others;
  const byId = new Map(others.map((object) => [idOf(object), object]));
  return base.map((object) => byId.get(idOf(object)) ?? ({ metadata: {} } as UnknownObject));
}

function common(one: Map<string, Span>, other: Map<string, Span>): Map<string, Span> {
  if (one === other) return one;
  const both = new Map<string, Span>();
  for (const [field, [start, end]] of one) {
    const span = other.get(field);
    if (span) both.set(field, [Math.max(start, span[0]), Math.min(end, span[1])]);
  }
  return both;
}

/** Where the value itself stands, or else what is computed from it. */
function spanOf({ value }: Call, text: string, changed: Span): Span {
  const own = asBytes(value[0]!);
  const start = text.indexOf(own, changed[0] - own.length + 1);
  return start >= 0 && start < changed[1] ? [start, start + own.length] : wholeWords(text, changed);
}

/** The calls that land in each field. */
export const byField = (draws: readonly Draw[]): Map<string, Draw[]> =>
  groupBy(draws, ({ places }) => places.map(({ field }) => field));

/** Each item under each of its keys, in order. */
export function groupBy<T>(
  items: Iterable<T>,
  keysOf: (item: T) => Iterable<string>,
): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items)
    for (const key of new Set(keysOf(item)))
      if (groups.has(key)) groups.get(key)!.push(item);
      else groups.set(key, [item]);
  return groups;
}
