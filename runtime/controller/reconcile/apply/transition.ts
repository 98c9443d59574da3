import { type FieldSet, hasSelf, union } from "../../../schema/fields/field-set.js";
import { type Fields, getField, isObject, setField } from "../../../util/json.js";
import { identityOf, listKeysOf, stepsIn } from "./proof.js";

/** Who owns what, at one place in an object. */
export interface Shares {
  readonly ours: FieldSet;
  readonly theirs: FieldSet;
}

/**
 * What an object would be after an apply: the wanted fields set, and those that only we own and no
 * longer want removed. It knows no schema: `managedFields` show which lists have keys.
 */
export class Transition {
  readonly target: Fields;
  /** The objects and lists of `target` that were wanted, each with what was wanted of it. They are copies, free to edit. */
  readonly given = new Map<unknown, unknown>();
  /** The wanted objects that gain a field. */
  readonly extended = new Set<unknown>();
  /** What is left of objects that are no longer wanted, because others have a field in them. */
  readonly remnants = new Set<unknown>();

  constructor(current: object, wanted: Fields, shares: Shares) {
    this.target = this.#merge(current, wanted, shares) as Fields;
  }

  #merge(current: unknown, wanted: unknown, shares: Shares): unknown {
    const owned = union(shares.ours, shares.theirs);
    // A value that is owned and has no owned parts is replaced whole.
    const whole = owned !== undefined && stepsIn(owned).length === 0;
    let merged = wanted;
    if (isObject(wanted))
      merged = this.#mergeFields(isObject(current) && !whole ? current : {}, wanted, shares);
    else if (Array.isArray(wanted) && Array.isArray(current) && !whole) {
      // Nothing shows how to merge into a list that nobody owns, so that is left to the apply.
      if (!owned) return current.length > 0 ? current : wanted;
      merged = this.#mergeItems(current, wanted, shares);
    } else return wanted;
    this.given.set(merged, wanted);
    return merged;
  }

  #mergeFields(current: Fields, wanted: Fields, shares: Shares): Fields {
    const merged: Fields = {};
    for (const name in { ...current, ...wanted }) {
      const [old, given] = [getField(current, name), getField(wanted, name)];
      if (old === undefined && given !== undefined) this.extended.add(merged);
      const below = sharesAt(shares, `f:${name}`);
      const value = given === undefined ? this.#rest(old, below) : this.#merge(old, given, below);
      if (value !== undefined) setField<unknown>(merged, name, value);
    }
    return merged;
  }

  /** Wanted items keep their order, in the places of those that they replace. The others stay put. */
  #mergeItems(current: unknown[], wanted: unknown[], shares: Shares): unknown[] {
    const { keys, stepOf } = listKeysOf(union(shares.ours, shares.theirs) ?? {});
    const twins = findTwins(current, wanted, keys, (item) =>
      hasSelf(sharesAt(shares, stepOf(item)).ours),
    );
    const merged = wanted.map((item, index) =>
      this.#merge(twins[index], item, sharesAt(shares, stepOf(twins[index]))),
    );
    const replaced = new Set(twins);
    let placed = 0;
    const items = current.flatMap((item) => {
      if (replaced.delete(item)) return [merged[placed++]];
      const { ours, theirs } = sharesAt(shares, stepOf(item));
      return hasSelf(ours) && !hasSelf(theirs) ? [] : [item];
    });
    return [...items, ...merged.slice(placed)];
  }

  /** What stays of a value that is not wanted. */
  #rest(current: unknown, shares: Shares): unknown {
    if (!shares.ours) return current;
    if (!shares.theirs) return undefined;
    if (stepsIn(union(shares.ours, shares.theirs)).length === 0) return current;
    if (Array.isArray(current)) return this.#mergeItems(current, [], shares);
    if (!isObject(current)) return current;
    const remnant = this.#mergeFields(current, {}, shares);
    this.remnants.add(remnant);
    return remnant;
  }
}

function sharesAt({ ours, theirs }: Shares, step: string): Shares {
  return { ours: getField(ours, step), theirs: getField(theirs, step) };
}

/**
 * For each wanted item, the current one with its keys. One that leaves a key to its default, as a
 * port does its protocol, matches only an item of ours, which had that default filled in.
 */
function findTwins(
  current: readonly unknown[],
  wanted: readonly unknown[],
  keys: readonly string[],
  isOurs: (item: unknown) => boolean,
): unknown[] {
  const byIdentity = new Map(current.map((item) => [identityOf(item, keys), item]));
  const twins = wanted.map((item) => byIdentity.get(identityOf(item, keys)));
  const taken = new Set(twins);
  const spare = current.filter((item) => !taken.has(item) && isOurs(item));
  const indexes = new Map<string, Map<string, unknown>>();
  return wanted.map((item, at) => {
    if (twins[at] !== undefined || !isObject(item)) return twins[at];
    const given = keys.filter((key) => item[key] !== undefined);
    const index =
      indexes.get(given.join()) ?? new Map(spare.map((each) => [identityOf(each, given), each]));
    indexes.set(given.join(), index);
    return index.get(identityOf(item, given));
  });
}
