import { type Draw, groupBy, type Place } from "./places.js";

/** For each call of an upgrade, the earlier one whose value it gets. No value is given twice. */
export type Matches = Map<Draw, Draw>;

/** What must be equal for two calls to be one. Without an answer, the rule does not apply. */
type Likeness = (draw: Draw, place: Place) => unknown[] | false;

const namesOf = ({ items }: Draw): string[] => items.filter((item) => item.startsWith("="));

/** It may be a position in a list, which moves. */
const isNumber = (item: string): boolean => item.startsWith("#");

/** From the surest down. Each counts only where no other call, then or now, is alike too. */
const UNIQUE: Likeness[] = [
  ({ site, items }, { field }) => items.every(isNumber) && [field, site],
  ({ items }, { field, lead }) => [field, items, lead],
  (draw, { field }) => namesOf(draw).length > 0 && [field, draw.site, namesOf(draw)],
  (_, { field, lead }) => [field, lead],
  (_, { field }) => [field],
  (draw, { field }) => namesOf(draw).length > 0 && [field, namesOf(draw)],
  // The field may be numbered by the item's position.
  (draw, { field, lead }) =>
    namesOf(draw).length > 0 && [(field + lead).replace(/\d+/g, ""), namesOf(draw)],
];

/** Whether two calls are for different items. One user never inherits another's password. */
function areStrangers(one: Draw, other: Draw): boolean {
  const hasOwnItem = (a: Draw, b: Draw): boolean =>
    a.labels.some((names) => names.length > 0 && !b.labels.flat().some((n) => names.includes(n)));
  return hasOwnItem(one, other) && hasOwnItem(other, one);
}

/**
 * Pairs the calls that land in the same field. Where several do, they are told apart by their
 * sites, by the loops' items and by what is before them on their lines.
 */
export function matchByPlace(
  now: readonly Draw[],
  before: readonly Draw[],
  isCurrent: (site: string) => boolean,
): Matches {
  const matches: Matches = new Map();
  const vague = new Set([...vaguePlaces(now), ...vaguePlaces(before)]);
  const keysBy = (likeness: Likeness) => (draw: Draw) =>
    draw.places.flatMap((place) => {
      const alike = !vague.has(place) && likeness(draw, place);
      return alike ? [JSON.stringify([draw.sort, alike])] : [];
    });
  for (const likeness of UNIQUE) pairUnique(now, before, keysBy(likeness), matches);
  const inOrder = (earlier: readonly Draw[], alike: (draw: Draw) => unknown[]): void => {
    const keysOf = keysBy((draw, { field }) => [field, alike(draw)]);
    pairInOrder(now, earlier, keysOf, matches);
  };
  inOrder(before, ({ site, items }) => [site, items]);
  inOrder(before, (draw) => [draw.site, namesOf(draw)]);
  // A call whose source is still there was switched off, and no other is its heir.
  const rewritten = before.filter(({ site }) => !isCurrent(site));
  inOrder(rewritten, namesOf);
  return matches;
}

/** Where only a position would tell a call from others, as in a digest of them all, though another place does better. */
function vaguePlaces(draws: readonly Draw[]): Place[] {
  const keyOf = ({ field, lead }: Place): string => `${field}\n${lead}`;
  const alike = groupBy(draws, ({ places }) => places.map(keyOf));
  return draws.flatMap(({ items, places }) => {
    const shared = places.filter((place) => alike.get(keyOf(place))!.length > 1);
    return items.some(isNumber) && shared.length < places.length ? shared : [];
  });
}

/** Adds the same calls of the same source, wherever they land: their objects may have other names now. */
export function matchBySite(
  now: readonly Draw[],
  before: readonly Draw[],
  known: Matches,
): Matches {
  const matches = new Map(known);
  pairInOrder(
    now,
    before,
    ({ sort, site, items }) => (items.some(isNumber) ? [] : [JSON.stringify([sort, site, items])]),
    matches,
  );
  return matches;
}

type Keys = (draw: Draw) => string[];

function pairUnique(
  now: readonly Draw[],
  before: readonly Draw[],
  keysOf: Keys,
  matches: Matches,
): void {
  const [own, earlier] = [groupBy(now, keysOf), groupBy(before, keysOf)];
  const pairs = now.flatMap((draw) => {
    const votes = new Map<Draw, number>();
    for (const place of draw.places) {
      const [key = ""] = keysOf({ ...draw, places: [place] });
      const [other, second] = earlier.get(key) ?? [];
      if (!other || second || own.get(key)!.length > 1 || areStrangers(draw, other)) continue;
      // A password's own field says more than any number of those that are made from it.
      votes.set(other, (votes.get(other) ?? 0) + (place.isWhole ? 1000 : 1));
    }
    return Array.from(votes, ([other, count]) => ({ draw, other, count, choices: votes.size }));
  });
  const taken = new Set(matches.values());
  for (const { draw, other } of pairs.sort((a, b) => b.count - a.count || a.choices - b.choices)) {
    if (matches.has(draw) || taken.has(other)) continue;
    matches.set(draw, other);
    taken.add(other);
  }
}

function pairInOrder(
  now: readonly Draw[],
  before: readonly Draw[],
  keysOf: Keys,
  matches: Matches,
): void {
  const taken = new Set(matches.values());
  const earlier = groupBy(before, keysOf);
  for (const draw of now)
    for (const key of keysOf(draw)) {
      const other = !matches.has(draw) && earlier.get(key)?.find((each) => !taken.has(each));
      if (!other) continue;
      matches.set(draw, other);
      taken.add(other);
    }
}
