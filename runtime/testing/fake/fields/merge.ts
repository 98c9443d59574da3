import { type Fields, getField, isObject, setField } from "../../../meta/json.js";
import { isEmpty } from "../json.js";
import type { Shape } from "../schema/shape.js";
import { difference, type FieldSet, intersection, union, withParents } from "./field-set.js";
import {
  fieldsOf,
  isGranularMap,
  isKeyedList,
  itemsByStep,
  shapeOfField,
  stepOfItem,
  without,
} from "./parts.js";

/** A live value with an applied one laid over it. */
export function merge(live: unknown, applied: unknown, shape: Shape): unknown {
  if (applied === undefined) return live;
  // An applied null says nothing about what the object or list holds.
  const hasParts = isGranularMap(live, shape) || isKeyedList(live, shape);
  if (applied === null) return hasParts && !isEmpty(live) ? live : null;
  if (isKeyedList(applied, shape) && Array.isArray(live)) return mergeLists(live, applied, shape);
  if (!isGranularMap(applied, shape) || !isObject(live)) return applied;
  const result: Fields = { ...live };
  for (const name in applied) {
    setField(result, name, merge(getField(live, name), applied[name], shapeOfField(shape, name)));
  }
  return result;
}

/** Applied items take the applied order. The others keep their place among them where they can. */
function mergeLists(live: unknown[], applied: unknown[], shape: Shape): unknown[] {
  const liveItems = itemsByStep(live, shape);
  const appliedSteps = applied.map((item) => stepOfItem(item, shape));
  const positions = new Map(appliedSteps.map((step, i) => [step, i]));
  const shared = appliedSteps.filter((step) => liveItems.has(step));

  const result: unknown[] = [];
  let taken = 0;
  let sharedTaken = 0;
  const takeApplied = (end: number): void => {
    for (; taken < end; taken++) {
      const twins = liveItems.get(appliedSteps[taken] ?? "");
      result.push(merge(twins?.length === 1 ? twins[0] : undefined, applied[taken], shape.items));
    }
  };
  for (const item of live) {
    const step = stepOfItem(item, shape);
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
  shape: Shape,
  lastApplied: FieldSet,
  owned: FieldSet,
): unknown {
  if (!lastApplied) return merged;
  const pathsIn = (value: unknown): FieldSet =>
    value === null ? undefined : withParents(fieldsOf(value, shape), shape);
  const all = pathsIn(merged);
  const last = withParents(lastApplied, shape);
  const untouched = pathsIn(without(merged, shape, last));
  const unwanted = difference(all, union(untouched, withParents(owned, shape)));
  const kept = pathsIn(without(merged, shape, unwanted));
  return without(merged, shape, intersection(difference(all, kept), last));
}
