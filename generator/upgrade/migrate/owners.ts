import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { ManagedFieldsEntry } from "../../../runtime/meta/object.js";
import { compare } from "../../../runtime/schema/fields/compare.js";
import {
  difference,
  type FieldNode,
  type FieldSet,
  intersection,
  SELF,
  union,
} from "../../../runtime/schema/fields/field-set.js";
import {
  isGranularMap,
  isKeyedList,
  nodeOfField,
  stepOfItem,
} from "../../../runtime/schema/fields/parts.js";
import { isEmpty, sorted } from "../../../runtime/schema/json.js";
import type { SchemaNode } from "../../../runtime/schema/schema-node.js";
import type { Fields } from "../../../runtime/util/json.js";
import { groupBy } from "../../model.js";

// The server converts an object to the version of each entry in its managedFields whenever anyone
// applies it. Once that version is gone, every apply fails. So the entries must move too.

/** An object at one version. */
export interface View {
  readonly apiVersion: string;
  readonly object: Fields;
  readonly node: SchemaNode;
}

/** A value that has one owner as a whole. */
interface Leaf {
  readonly steps: readonly string[];
  readonly value: unknown;
}

/**
 * An object's managedFields, with the entries that `mustMove` at the version of `target`. A manager
 * keeps each field that has the same path there. Where `views` has its old version, it also keeps
 * a field that was renamed or moved, which is recognised by its value.
 */
export function withMovedOwners(
  entries: readonly ManagedFieldsEntry[],
  mustMove: (entry: ManagedFieldsEntry) => boolean,
  target: View,
  views: readonly View[],
): ManagedFieldsEntry[] {
  const present = pathsOf(target);
  const leaves = [...leavesOf(target.object, target.node)];
  const taken = entries
    .filter(({ apiVersion }) => apiVersion === target.apiVersion)
    .map(setOfEntry)
    .reduce(union, undefined);

  function moved(entry: ManagedFieldsEntry): ManagedFieldsEntry {
    const owned = setOfEntry(entry);
    // This includes a list or map that has become atomic, of which it owned a part.
    const kept = leaves.filter(({ steps }) => below(owned, steps));
    const source = views.find(({ apiVersion }) => apiVersion === entry.apiVersion);
    const earlier = source && pathsOf(source);
    const gone = source ? [...leavesOf(source.object, source.node)] : [];
    const renamed = successors(
      gone.filter(({ steps }) => !below(present, steps)),
      leaves.filter(({ steps }) => !below(earlier, steps) && !below(taken, steps)),
      owned,
    );
    const added = unionOfAll([
      ...kept.map(({ steps }) => setOfPath(steps, false)),
      ...renamed.map(({ steps }) => setOfPath(steps, true)),
    ]);
    // The server spells some numbers in keys otherwise, so a path is given up only if it is seen to go.
    const staying = source
      ? difference(owned, difference(earlier, present))
      : intersection(owned, present);
    // The server drops an empty entry, and gives all of an object with none to a made-up manager.
    const fieldsV1 = union(staying, added) ?? owned ?? {};
    return { ...entry, apiVersion: target.apiVersion, fieldsV1 };
  }

  // A manager that updated at both versions has an entry for each, and would now have two of one name.
  const all = entries.map((entry) => (mustMove(entry) ? moved(entry) : entry));
  const twins = groupBy(all, ({ manager, operation, apiVersion, subresource }) =>
    stringifyJson([manager, operation, apiVersion, subresource ?? ""]),
  );
  return [...twins.values()].map((each) => ({
    ...each.at(-1),
    fieldsV1: unionOfAll(each.map(setOfEntry)) ?? {},
  }));
}

/** The new leaves that hold the values of old ones, where all the old ones with a value are `owned`. */
function successors(gone: Leaf[], come: Leaf[], owned: FieldSet): Leaf[] {
  const byValue = (leaves: Leaf[]): Map<string, Leaf[]> =>
    groupBy(leaves, ({ value }) => stringifyJson(sorted(value)));
  const candidates = byValue(come);
  return [...byValue(gone)].flatMap(([value, old]) => {
    const next = candidates.get(value) ?? [];
    return next.length === old.length && old.every(({ steps }) => below(owned, steps)) ? next : [];
  });
}

const setOfEntry = ({ fieldsV1 }: ManagedFieldsEntry): FieldSet =>
  isEmpty(fieldsV1) ? undefined : (fieldsV1 as FieldSet);

const pathsOf = ({ object, node }: View): FieldSet => compare(undefined, object, node).written;

const below = (set: FieldSet, steps: readonly string[]): FieldSet =>
  steps.reduce((node, step) => node?.[step], set);

/** The set of one path and, if asked, of the list items on the way. */
function setOfPath(steps: readonly string[], withItems: boolean): FieldNode {
  return steps.reduceRight<FieldNode>((child, step) => {
    const isItem = withItems && step.startsWith("k:") && child !== SELF;
    return { [step]: isItem ? { ...child, ".": SELF } : child };
  }, SELF);
}

/** By halves, as adding one set at a time would copy the result each time. */
function unionOfAll(sets: readonly FieldSet[]): FieldSet {
  if (sets.length < 2) return sets[0];
  const half = sets.length >> 1;
  return union(unionOfAll(sets.slice(0, half)), unionOfAll(sets.slice(half)));
}

function* leavesOf(value: unknown, node: SchemaNode, steps: string[] = []): Iterable<Leaf> {
  if (isGranularMap(value, node)) {
    for (const name in value) {
      if (steps.length === 0 && /^(apiVersion|kind|metadata)$/.test(name)) continue;
      yield* leavesOf(value[name], nodeOfField(node, name), [...steps, `f:${name}`]);
    }
  } else if (isKeyedList(value, node)) {
    for (const item of value) yield* leavesOf(item, node.items, [...steps, stepOfItem(item, node)]);
  } else yield { steps, value };
}
