import { type Fields, getField, isObject, setField } from "../../util/json.js";
import { isEmpty } from "../json.js";
import type { SchemaNode } from "../schema-node.js";
import {
  difference,
  type FieldSet,
  hasSelf,
  intersection,
  SetBuilder,
  union,
} from "./field-set.js";
import {
  fieldsOf,
  isGranularMap,
  isKeyedList,
  itemsByStep,
  nodeOfField,
  stepOfItem,
  without,
} from "./parts.js";

/** A live value with an applied one laid over it. */
export function merge(live: unknown, applied: unknown, node: SchemaNode): unknown {
  if (applied === undefined) return live;
  // An applied null says nothing about what the object or list holds.
  const hasParts = isGranularMap(live, node) || isKeyedList(live, node);
  if (applied === null) return hasParts && !isEmpty(live) ? live : null;
  if (isKeyedList(applied, node) && Array.isArray(live)) return mergeLists(live, applied, node);
  if (!isGranularMap(applied, node) || !isObject(live)) return applied;
  const result: Fields = { ...live };
  for (const name in applied) {
    setField(result, name, merge(getField(live, name), applied[name], nodeOfField(node, name)));
  }
  return result;
}

/** Applied items take the applied order. The others keep their place among them where they can. */
function mergeLists(live: unknown[], applied: unknown[], node: SchemaNode): unknown[] {
  const liveItems = itemsByStep(live, node);
  const appliedSteps = applied.map((item) => stepOfItem(item, node));
  const positions = new Map(appliedSteps.map((step, i) => [step, i]));
  const shared = appliedSteps.filter((step) => liveItems.has(step));

  const result: unknown[] = [];
  let taken = 0;
  let sharedTaken = 0;
  const takeApplied = (end: number): void => {
    for (; taken < end; taken++) {
      const twins = liveItems.get(appliedSteps[taken] ?? "");
      result.push(merge(twins?.length === 1 ? twins[0] : undefined, applied[taken], node.items));
    }
  };
  for (const item of live) {
    const step = stepOfItem(item, node);
    const position = positions.get(step);
    if (position === undefined) result.push(item);
    else if (step === shared[sharedTaken]) {
      takeApplied(position + 1);
      sharedTaken++;
    } else if (sharedTaken === shared.length) {
      // The place of a repeated key goes to the next applied item.
      takeApplied(Math.min(taken + 1, applied.length));
    }
  }
  takeApplied(applied.length);
  return result;
}

/** An object without the fields that were last applied and are no longer `owned` by anyone. */
export function removeDropped(
  merged: unknown,
  node: SchemaNode,
  lastApplied: FieldSet,
  owned: FieldSet,
): unknown {
  if (!lastApplied) return merged;
  const pathsIn = (value: unknown): FieldSet =>
    value === null ? undefined : withParents(fieldsOf(value, node), node);
  const all = pathsIn(merged);
  const last = withParents(lastApplied, node);
  const untouched = pathsIn(without(merged, node, last));
  const unwanted = difference(all, union(untouched, withParents(owned, node)));
  const kept = pathsIn(without(merged, node, unwanted));
  return without(merged, node, intersection(difference(all, kept), last));
}

/** A set in which each declared field that has something of the set below it is a member too. */
function withParents(set: FieldSet, node: SchemaNode, declared = false): FieldSet {
  if (!set) return undefined;
  const result = new SetBuilder();
  for (const step in set) {
    if (step === ".") continue;
    const name = step.startsWith("f:") ? step.slice(2) : undefined;
    const below = name === undefined ? node.items : node.field(name);
    const isDeclared = name !== undefined && node.fields.has(name);
    result.add(step, below ? withParents(set[step], below, isDeclared) : set[step]);
  }
  return result.build(declared || hasSelf(set));
}
