import { deepEqual, type Fields, getField } from "../../util/json.js";
import { isEmpty } from "../json.js";
import type { SchemaNode } from "../schema-node.js";
import { type FieldSet, SELF, SetBuilder, union } from "./field-set.js";
import { isGranularMap, isKeyedList, itemsByStep, nodeOfField } from "./parts.js";

/** The paths at which two values differ. */
export interface Changes {
  /** Added or modified. */
  readonly written: FieldSet;
  readonly removed: FieldSet;
}

const NONE: Changes = { written: undefined, removed: undefined };

/** What changed between two values, either of which may be absent. */
export function compare(before: unknown, after: unknown, node: SchemaNode): Changes {
  if (before === after) return NONE;
  const written = new SetBuilder();
  const removed = new SetBuilder();

  const oldMap = filledMap(before, node);
  const newMap = filledMap(after, node);
  const oldList = filledList(before, node);
  const newList = filledList(after, node);
  if (oldMap ?? newMap) {
    for (const name of namesIn(oldMap, newMap)) {
      const changes = compare(
        getField(oldMap, name),
        getField(newMap, name),
        nodeOfField(node, name),
      );
      if (changes === NONE) continue;
      written.add(`f:${name}`, changes.written);
      removed.add(`f:${name}`, changes.removed);
    }
  } else if (oldList ?? newList) {
    const olds = itemsByStep(oldList ?? [], node);
    const news = itemsByStep(newList ?? [], node);
    for (const step of new Set([...olds.keys(), ...news.keys()])) {
      const changes = compareItems(olds.get(step) ?? [], news.get(step) ?? [], node.items);
      written.add(step, changes.written);
      removed.add(step, changes.removed);
    }
  }

  const hasParts = (oldMap ?? newMap ?? oldList ?? newList) !== undefined;
  // Where the schema gives no type, an object that replaces a plain value changes the field itself.
  const changesType =
    !node.schema.type &&
    before !== null &&
    after !== null &&
    !(isGranularMap(before, node) && isGranularMap(after, node));
  const modified = after !== undefined && (!hasParts || changesType) && !deepEqual(before, after);
  return {
    written: written.build(before === undefined || modified),
    removed: removed.build(after === undefined),
  };
}

function filledMap(value: unknown, node: SchemaNode): Fields | undefined {
  return isGranularMap(value, node) && !isEmpty(value) ? value : undefined;
}

function filledList(value: unknown, node: SchemaNode): unknown[] | undefined {
  return isKeyedList(value, node) && value.length > 0 ? value : undefined;
}

function namesIn(a: Fields = {}, b: Fields = {}): string[] {
  const names = Object.keys(a);
  for (const name in b) if (!Object.hasOwn(a, name)) names.push(name);
  return names;
}

/** Items that share a key are owned together, as one value without parts. */
function compareItems(before: unknown[], after: unknown[], node: SchemaNode): Changes {
  if (before.length > 1 && after.length > 1) {
    return deepEqual(before, after) ? NONE : { written: SELF, removed: undefined };
  }
  const only = (items: unknown[]): unknown => (items.length === 1 ? items[0] : undefined);
  const { written, removed } = compare(only(before), only(after), node);
  return {
    written: after.length > 1 ? union(written, SELF) : written,
    removed: before.length > 1 ? union(removed, SELF) : removed,
  };
}
