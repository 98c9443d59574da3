// With no record of a call, its value is read from the objects in use: Helm may have made them.
import { compare } from "bcryptjs";
import type { UnknownObject } from "../../../meta/object.js";
import { counterparts, LEAST_DISTINCT } from "./align.js";
import { haveSameNames, isYoung } from "./certificates.js";
import { asBytes, editTexts, type Texts, textsOf, wholeWords } from "./fields.js";
import { type Call, type Pins, pinsOf, varied } from "./functions.js";
import { byField, type Draw, groupBy } from "./places.js";
import type { Run, Runs } from "./runs.js";

/** A text in use that cannot be traced back to a random value, such as a digest, and what helm makes in its place. */
export interface StandIn {
  readonly field: string;
  readonly made: string;
  readonly inUse: string;
}

/** What stands in `live` where a run has the values of some calls, or anything made from them. */
export async function readLive(
  run: Run,
  draws: readonly Draw[],
  live: Texts,
  runs: Runs,
): Promise<StandIn[]> {
  const landing = byField(draws);
  if (![...landing.keys()].some((field) => live.has(field))) return [];
  const ids = new Set(draws.map(({ id }) => id));
  const calls = run.calls.filter(({ id }) => ids.has(id));
  const other = await runs.attempt(varied(pinsOf(run.calls), calls));
  if (other?.objects.length !== run.objects.length) return [];
  const [texts, otherTexts] = [textsOf(run.objects), textsOf(other.objects)];
  const [own, theirs] = [valuesOf(run), valuesOf(other)];
  return [...texts].flatMap(([field, text]) => {
    const [otherText = text, inUse] = [otherTexts.get(field), live.get(field)];
    if (otherText === text || inUse === undefined) return [];
    const known = (landing.get(field) ?? [])
      .map(({ id }) => [own.get(id) ?? "", theirs.get(id) ?? ""] as const)
      .filter(([value]) => value !== "");
    const pairs = counterparts(text, otherText, inUse, known);
    return Array.from(pairs, ([made, inUse]) => ({ field, made, inUse }));
  });
}

/** Of a hash, only the salt and the digest vary. */
const varyingPart = ({ sort, value }: Call): string =>
  sort === "hash" ? value[0]!.slice(-53) : asBytes(value[0]!);

const valuesOf = ({ calls }: Run): Map<string, string> =>
  new Map(calls.map((call) => [call.id, varyingPart(call)]));

/** The calls whose own values were found, with those values. */
export function recovered(draws: readonly Draw[], found: readonly StandIn[]): Draw[] {
  const byText = groupBy(found, ({ made }) => [made]);
  const result = draws.flatMap((draw): Draw[] => {
    const inUseFor = (made: string): string | undefined => {
      const here = (byText.get(made) ?? []).flatMap(({ field, inUse }) => {
        const place = draw.places.find((each) => each.field === field);
        // A certificate's key may be another call's, and land elsewhere.
        return place || draw.sort === "certificate"
          ? [{ inUse, rank: place?.isWhole ? 0 : 1 }]
          : [];
      });
      const text = here.sort((a, b) => a.rank - b.rank)[0]?.inUse;
      return text && Buffer.from(text, "latin1").toString();
    };
    const [made = "", key = ""] = draw.value;
    if (draw.sort === "certificate") {
      const inUse = inUseFor(made);
      const fits = inUse && isYoung(inUse) && haveSameNames(made, inUse);
      const value = [fits ? inUse : made, inUseFor(key) ?? key];
      return [{ ...draw, value, unknown: value.filter((part) => draw.value.includes(part)) }];
    }
    const inUse = inUseFor(draw.sort === "key" ? made : varyingPart(draw));
    if (!inUse || draw.sort === "cipher" || draw.sort === "time") return [];
    if (draw.sort === "number" && !/^-?\d+$/.test(inUse)) return [];
    return [{ ...draw, value: [draw.sort === "hash" ? made.slice(0, -53) + inUse : inUse] }];
  });
  const hasCertificate = result.some(({ unknown }) => unknown && unknown.length < 2);
  return hasCertificate ? result : result.filter(({ unknown }) => !unknown);
}

/** The first serves for `lower`, `trunc` and all else that changes nothing the second time. */
const INVERSES: ((text: string) => string)[] = [
  (text) => text,
  (text) => Buffer.from(text, "base64").toString(),
  (text) => decodeURIComponent(text.replaceAll("+", " ")),
  (text) => JSON.parse(`"${text}"`) as string,
];

/** The calls whose values show only in another form, with values from which helm makes the texts in use. */
export async function guessed(
  draws: readonly Draw[],
  found: readonly StandIn[],
  pins: Pins,
  runs: Runs,
): Promise<Draw[]> {
  const cluesIn = groupBy(found, ({ field }) => [field]);
  const result = new Map<Draw, Draw>();
  const open = draws.filter(({ sort }) => sort === "text" || sort === "bytes" || sort === "order");
  const clues = open.flatMap((draw) =>
    draw.places
      .flatMap(({ field }) => cluesIn.get(field) ?? [])
      .slice(0, MOST_CLUES)
      .map((clue, round) => ({ draw, clue, round })),
  );
  for (const round of groupBy(clues, (each) => [String(each.round)]).values())
    for (const [at, inverse] of INVERSES.entries()) {
      const guesses = round.flatMap(({ draw, clue }) => {
        const text = undone(inverse, clue.inUse);
        const isNew = text && (at === 0 || text !== clue.inUse) && !result.has(draw);
        return isNew ? [{ draw, clue, value: [text] }] : [];
      });
      if (guesses.length === 0) continue;
      const tried = guesses.map(({ draw, value }) => [draw.id, { value }] as const);
      const texts = textsOf((await runs.attempt(new Map([...pins, ...tried])))?.objects ?? []);
      for (const { draw, clue, value } of guesses) {
        const text = texts.get(clue.field);
        // The clue may be another call's, which the guess did not change.
        const isRight = text?.includes(clue.inUse) && !text.includes(clue.made);
        if (isRight) result.set(draw, { ...draw, value });
      }
    }
  return [...result.values()];
}

const MOST_CLUES = 4;

/** What a text may have been before a template encoded or escaped it. */
export const readingsOf = (text: string): string[] =>
  INVERSES.flatMap((inverse) => undone(inverse, text) ?? []);

function undone(inverse: (text: string) => string, text: string): string | undefined {
  try {
    return /^[ -~]+$/.exec(inverse(text))?.[0];
  } catch {
    return undefined;
  }
}

/** Whether a hash is of the password that its call was given. */
export async function isOfItsPassword({ value, given = [] }: Call): Promise<boolean> {
  // Any other cost than helm's could take hours to check.
  const [hash] = /\$2[aby]\$10\$[./A-Za-z\d]{53}$/.exec(value[0]!) ?? [];
  return hash !== undefined && compare(String(given.at(-1)), hash);
}

/** Puts the texts in use into the objects, as data. It gives the stand-ins that are still needed. */
export function putInUse(
  objects: readonly UnknownObject[],
  draws: readonly Draw[],
  standIns: readonly StandIn[],
): StandIn[] {
  const used = new Set<StandIn>();
  // A field's own come first, and a whole text before a part of it.
  const longestFirst = [...standIns].sort((a, b) => b.made.length - a.made.length);
  const distinct = longestFirst.filter(({ made }) => made.length >= LEAST_DISTINCT);
  const own = groupBy(longestFirst, ({ field }) => [field]);
  // Without the object's name, which may be random.
  const pathOf = (field: string): string => field.slice(field.indexOf("/"));
  const random = new Set(draws.flatMap(({ places }) => places.map(({ field }) => pathOf(field))));
  const replace = (text: string, standIn: StandIn): string =>
    text.replaceAll(standIn.made, (made, at: number) => {
      const [start, end] = wholeWords(text, [at, at + made.length]);
      if (made.length < LEAST_DISTINCT && end - start > made.length) return made;
      used.add(standIn);
      return standIn.inUse;
    });
  editTexts(objects, (field, text) =>
    random.has(pathOf(field))
      ? [...(own.get(field) ?? []), ...distinct].reduce(replace, text)
      : text,
  );
  return [...used];
}
