import type { UnknownObject } from "../../../meta/object.js";
import { deepEqual } from "../../../util/json.js";
import { ChartError } from "../errors.js";
import { isConfiguration } from "../objects.js";
import { pemsIn } from "./align.js";
import { isYoung } from "./certificates.js";
import type { ChartCopy } from "./copy.js";
import { asBytes, idOf, rollsPods, type Texts, textsOf } from "./fields.js";
import { type Pin, pinOf, type Pins, pinsOf } from "./functions.js";
import { wasGiven } from "./given.js";
import { matchByPlace, matchBySite } from "./match.js";
import { byField, type Draw, locate } from "./places.js";
import {
  guessed,
  isOfItsPassword,
  putInUse,
  readLive,
  recovered,
  type StandIn,
} from "./recover.js";
import { isChartsFault, type Run, type Runs } from "./runs.js";

/** Some objects, and what the chart made up for them. */
export interface Rendering {
  readonly objects: readonly UnknownObject[];
  readonly draws: readonly Draw[];
  readonly standIns: readonly StandIn[];
}

/** What a release was before an upgrade. */
export interface Earlier extends Rendering {
  /** The release's objects in the cluster that are not among `objects`. */
  readonly live: readonly UnknownObject[];
  /** The marks of its values. */
  readonly given: readonly string[];
  /** Whether the operator is known to have recorded the `draws` and `standIns` itself. */
  readonly isTrusted: boolean;
}

/** Before a first release, or one that asks for new random values. */
export const NOTHING: Earlier = {
  objects: [],
  draws: [],
  standIns: [],
  live: [],
  given: [],
  isTrusted: true,
};

/** A value that a call is to keep. */
interface Kept {
  readonly draw: Draw;
  readonly pin: Pin;
  /** Whether it is from the cluster, where others can write. */
  readonly isForeign: boolean;
}

/** Renders a chart so that each call of a random function gives what it gave `earlier`. */
export async function keepRandom(
  copy: ChartCopy,
  runs: Runs,
  base: Run,
  recorded: Earlier,
): Promise<Rendering> {
  const earlier = recorded.isTrusted ? recorded : withoutStandIns(recorded);
  const draws = await locate(base, runs);
  const kept = await valuesToKeep(copy, runs, base, draws, earlier);
  let run = kept.size === 0 ? base : await runWith(kept, base, runs);

  const lost = draws.filter((draw) => !kept.has(draw.id) && (isTrigger(draw) || !isMadeAnew(draw)));
  const found = await readLive(run, lost, textsOf(earlier.live), runs);
  const candidates = [...earlier.standIns, ...found.filter(({ made }) => !pemsIn(made)[0])];
  let standIns = putInUse(run.objects, draws, candidates);

  const triggers = draws.filter(isTrigger);
  const before = [...earlier.objects, ...earlier.live];
  if (triggers.length > 0 && before.length > 0 && !hasSameSettings(run.objects, before)) {
    const pins = pinsOf(run.calls);
    for (const { id } of triggers) pins.delete(id);
    run = await runs.run(pins).catch(withoutDetails);
    standIns = putInUse(run.objects, draws, candidates);
  }

  const located = new Map(draws.map((draw) => [draw.id, draw]));
  const made = run.calls.map(({ given: _given, ...call }): Draw => {
    const unknown = kept.get(call.id)?.draw.unknown?.filter((part) => call.value.includes(part));
    const { places = [], items = call.items, labels = call.labels } = located.get(call.id) ?? {};
    return { ...call, items, labels, places, ...(unknown?.length && { unknown }) };
  });
  return { objects: run.objects, draws: made, standIns };
}

/** Whether a value lands only where it rolls pods. It then changes when their settings do. */
const isTrigger = ({ places: [first] }: Draw): boolean =>
  first !== undefined && rollsPods(first.field);

/** One of these that was not recovered does not fit the values, and a new one serves as well. */
const isMadeAnew = ({ sort }: Draw): boolean => ["certificate", "hash", "cipher"].includes(sort);

/** A forged stand-in could put any text into an object, so they are read from the cluster again. */
function withoutStandIns(earlier: Earlier): Earlier {
  const fields = new Set(earlier.standIns.map(({ field }) => field));
  const draws = earlier.draws.filter(
    ({ places }) => !places.some(({ field }) => fields.has(field)),
  );
  return { ...earlier, draws, standIns: [] };
}

/** By the call's `id`. */
async function valuesToKeep(
  copy: ChartCopy,
  runs: Runs,
  base: Run,
  draws: readonly Draw[],
  earlier: Earlier,
): Promise<Map<string, Kept>> {
  const isCurrent = (site: string): boolean =>
    (site.match(/\w+(?=:\d)/g) ?? []).every((each) => copy.hasSource(each) || runs.hasSource(each));
  const byPlace = matchByPlace(draws, earlier.draws, isCurrent);
  const kept = new Map<string, Kept>();
  const keep = (id: string, draw: Draw): void => {
    // An empty text is no password: the chart had asked for a length of zero.
    if (draw.sort === "certificate" ? isYoung(draw.value[0]!) : draw.value[0] !== "")
      kept.set(id, { draw, pin: pinOf(draw), isForeign: !earlier.isTrusted });
  };
  const matches = matchBySite(draws, earlier.draws, byPlace);
  for (const [{ id }, draw] of matches) keep(id, draw);
  // A call may be made only where another random value comes out as it did before.
  const [ids, taken] = [new Set(draws.map(({ id }) => id)), new Set(matches.values())];
  for (const draw of earlier.draws) if (!ids.has(draw.id) && !taken.has(draw)) keep(draw.id, draw);

  // A password that the values no longer give stays too, but not a placeholder of the chart's.
  const unmatched = draws.filter((draw) => !byPlace.has(draw));
  const [recorded, live] = [givenTexts(unmatched, earlier), textsOf(earlier.live)];
  const marks = new Set(earlier.given);
  const inUse = new Set([...kept.values()].flatMap(({ draw }) => draw.value));
  const found = (await readLive(base, unmatched, new Map([...recorded, ...live]), runs)).filter(
    (each) => !inUse.has(each.inUse) && (live.has(each.field) || wasGiven(each.inUse, marks)),
  );
  const take = (draw: Draw): unknown =>
    kept.set(draw.id, { draw, pin: { value: draw.value }, isForeign: true });
  const direct = recovered(unmatched, found);
  direct.forEach(take);
  const hidden = unmatched.filter(({ id }) => !direct.some((each) => each.id === id));
  const values = new Set(base.calls.flatMap(({ value }) => value));
  const clues = found.filter(({ made, field }) => !values.has(made) && !rollsPods(field));
  (await guessed(hidden, clues, pinsOf(base.calls), runs)).forEach(take);
  // A made-up text comes through `urlquery` or `toJson` unchanged, so one that was found may be escaped.
  const doubtful = direct.filter(({ value }) => /[%+\\]/.test(value[0]!));
  const shown = found.filter(({ made }) => values.has(made));
  (await guessed(doubtful, shown, pinsOf(base.calls), runs)).forEach(take);
  return kept;
}

/** The recorded texts in which the values may have given what these calls now make, less the lines that calls made. */
function givenTexts(draws: readonly Draw[], earlier: Rendering): Texts {
  const [recorded, made] = [textsOf(earlier.objects), byField(earlier.draws)];
  const leadOf = ({ places }: Draw, field: string): string =>
    places.find((place) => place.field === field)!.lead;
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, "");
  const given = new Map<string, string>();
  for (const [field, here] of byField(draws)) {
    // A place that does not name a loop's item may have been another item's.
    const isOwn = (draw: Draw): boolean =>
      draw.labels
        .findLast((names) => names.length > 0)
        ?.some((name) => letters(field + leadOf(draw, field)).includes(letters(name))) ?? true;
    if (!recorded.has(field) || !here.every(isOwn)) continue;
    const signs = (made.get(field) ?? []).flatMap((draw) => [leadOf(draw, field), draw.value[0]!]);
    const isGiven = (line: string): boolean => !signs.some((sign) => line.includes(sign));
    const text = recorded.get(field)!.split("\n").filter(isGiven).join("\n");
    if (text !== "") given.set(field, text);
  }
  return given;
}

/** Renders with the values to keep, and takes out of `kept` those that prove unfit. */
async function runWith(kept: Map<string, Kept>, base: Run, runs: Runs): Promise<Run> {
  const drop = (isUnfit: (each: Kept, id: string) => boolean): boolean =>
    [...kept].filter(([id, each]) => isUnfit(each, id) && kept.delete(id)).length > 0;
  const pins = (): Pins =>
    new Map([...pinsOf(base.calls), ...Array.from(kept, ([id, { pin }]) => [id, pin] as const)]);
  const isOdd = ({ isForeign, draw }: Kept): boolean => isForeign && !draw.value.every(isPlain);
  // A line break could begin an object, and `tpl` would run an action. Half of one is only chance.
  const odd = [...kept.values()].filter(isOdd).flatMap(({ draw }) => draw.value);
  const hasAction = ["{{", "}}"].every((braces) => odd.some((text) => text.includes(braces)));
  const unsafe = hasAction ? /\n|\{\{/ : /\n/;
  drop((each) => isOdd(each) && each.draw.value.some((text) => unsafe.test(text)));

  for (;;) {
    const outcome = await runs.run(pins()).catch((error: unknown) => {
      if (isChartsFault(error)) return error;
      throw error;
    });
    const run = outcome instanceof ChartError ? undefined : outcome;
    // An authority without its key can sign nothing new, and must not be handed out with another key.
    const partial = [...kept.values()].filter(({ draw }) => draw.unknown?.length);
    if (partial.length > 0 && (!run || partial.some(({ draw }) => showsUnknown(run, draw)))) {
      drop(({ draw }) => draw.sort === "certificate");
      continue;
    }
    // A template may take a text for YAML. One from the cluster then goes in afterwards, as data.
    if (drop((each) => isOdd(each) && !(run && staysData(each.draw, run, base)))) continue;
    if (!run) return withoutDetails(outcome);
    const wrong = new Set<string>();
    for (const call of run.calls)
      if (call.sort === "hash" && kept.get(call.id)?.isForeign && !(await isOfItsPassword(call)))
        wrong.add(call.id);
    if (!drop((_, id) => wrong.has(id))) return run;
  }
}

/** Whether YAML can take a text for nothing but a scalar. */
const isPlain = (text: string): boolean =>
  /^[\w+/=.$-]*(:[\w+/=.$-]+)*$/.test(text) ||
  /^-----BEGIN [A-Z ]+-----\n[\w+/=\n]+-----END [A-Z ]+-----\n$/.test(text);

function staysData({ value }: Draw, run: Run, base: Run): boolean {
  // Names may be random, so the objects go by their positions.
  const [texts, expected] = [run, base].map(({ objects }) =>
    textsOf(objects, Object.keys(objects)),
  );
  const shown = asBytes(value[0]!);
  return (
    deepEqual([...texts!.keys()], [...expected!.keys()]) &&
    (!/\s#|^[\s#&*!|>"']|\s$/.test(shown) ||
      [...texts!.values()].some((text) => text.includes(shown)))
  );
}

function showsUnknown({ objects }: Run, { unknown = [] }: Draw): boolean {
  const isIn = (text: string, part: string): boolean =>
    pemsIn(text).includes(part) || text.includes(Buffer.from(part).toString("base64"));
  return [...textsOf(objects).values()].some((text) => unknown.some((part) => isIn(text, part)));
}

/** Helm's message could quote a password in use, in any form. */
function withoutDetails(error: unknown): never {
  if (!isChartsFault(error)) throw error;
  const place = /[\w./-]+\/templates\/[\w./-]+(:\d+)?/.exec(error.message)?.[0];
  const message = `helm failed with the random values in use, though not with new ones`;
  throw new ChartError("RenderFailed", place ? `${message}: ${place}` : message);
}

function hasSameSettings(one: readonly UnknownObject[], other: readonly UnknownObject[]): boolean {
  const [a, b] = [one, other].map((objects) =>
    Object.fromEntries(
      objects
        .filter(isConfiguration)
        .map((each) => [idOf(each), [each.data ?? {}, each.binaryData ?? {}]]),
    ),
  );
  return deepEqual(a, b);
}
