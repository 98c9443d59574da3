import { type Fields, getField, isObject, setField } from "../../util/json.js";
import { badRequest, unexplained } from "../status.js";
import { nodeOfField } from "../../schema/fields/parts.js";
import { stringifyJson } from "../../meta/encode.js";
import type { SchemaNode } from "../../schema/schema-node.js";

const ORDER = "$setElementOrder/";
const DELETE_FROM = "$deleteFromPrimitiveList/";

/** Applies a strategic merge patch. */
export function strategicPatch(target: Fields, patch: Fields, node: SchemaNode): Fields {
  const { $patch: directive, $retainKeys: retained, ...fields } = patch;
  if (directive === "delete") return {};
  if (directive === "replace") return fields;
  if (directive !== undefined) throw unexplained(`unknown patch type: ${stringifyJson(directive)}`);

  const result = retained === undefined ? { ...target } : retain(target, retained, fields);
  for (const [name, value] of Object.entries(fields)) {
    if (name.startsWith(ORDER) || name.startsWith(DELETE_FROM)) continue;
    const field = nodeOfField(node, name);
    const current = getField(result, name);
    let next: unknown;
    if (
      isObject(value) &&
      isObject(current) &&
      field.schema["x-kubernetes-patch-strategy"] !== "replace"
    ) {
      next = strategicPatch(current, value, field);
    } else if (Array.isArray(value) && Array.isArray(current) && field.mergesInPatches) {
      next = mergeLists(current, value, field);
    } else next = literal(value);
    if (next === undefined) delete result[name];
    else setField<unknown>(result, name, next);
  }

  for (const [key, value] of Object.entries(fields)) {
    if (!key.startsWith(ORDER) && !key.startsWith(DELETE_FROM)) continue;
    if (!Array.isArray(value)) throw badRequest(`invalid patch format of ${key}`);
    const name = key.slice(key.indexOf("/") + 1);
    const [before, list] = [getField(target, name), getField(result, name)];
    if (!Array.isArray(list)) continue;
    const identify = identifier(nodeOfField(node, name));
    const named = new Set(value.map(identify));
    if (key.startsWith(ORDER)) checkOrder(getField(fields, name), value, identify);
    const next = key.startsWith(ORDER)
      ? arrange(list, value, Array.isArray(before) ? before : [], identify)
      : list.filter((item) => !named.has(identify(item)));
    setField<unknown>(result, name, next);
  }
  return result;
}

/** The items that a patch sets must all be in its order, and in that order. */
function checkOrder(items: unknown, order: unknown[], identify: Identify): void {
  if (!Array.isArray(items) || order.length === 0) return;
  const positions = positionsIn(order, identify);
  const ranks = items
    .filter((item) => directiveOf(item) === undefined)
    .map((item) => positions.get(identify(item)) ?? -1);
  if (ranks.every((rank, i) => rank >= (ranks[i - 1] ?? 0))) return;
  throw unexplained("The order in patch list doesn't match $setElementOrder list");
}

function directiveOf(item: unknown): unknown {
  return isObject(item) ? item.$patch : undefined;
}

function retain(target: Fields, names: unknown, patch: Fields): Fields {
  const sets = (name: string): boolean => patch[name] !== null && !name.startsWith("$");
  if (
    !Array.isArray(names) ||
    Object.keys(patch).some((name) => sets(name) && !names.includes(name))
  ) {
    throw badRequest("invalid patch format of retainKeys");
  }
  return Object.fromEntries(Object.entries(target).filter(([name]) => names.includes(name)));
}

/** A part of a patch that has nothing to merge with: its nulls and directives come to nothing. */
function literal(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(literal).filter((item) => item !== undefined);
  if (!isObject(value)) return value ?? undefined;
  if ("$patch" in value) return undefined;
  const entries = Object.entries(value).map(([name, field]) => [name, literal(field)] as const);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

type Identify = (item: unknown) => string;

function identifier({ schema }: SchemaNode): Identify {
  const key = schema["x-kubernetes-patch-merge-key"];
  return (item) => {
    if (key === undefined || !isObject(item)) return stringifyJson(item);
    if (Object.hasOwn(item, key)) return stringifyJson(item[key]);
    throw unexplained(`map: ${stringifyJson(item)} does not contain declared merge key: ${key}`);
  };
}

function mergeLists(target: unknown[], patch: unknown[], node: SchemaNode): unknown[] {
  const identify = identifier(node);
  if (new Set([...target, ...patch].map((item) => (item === null ? null : typeof item))).size > 1) {
    throw unexplained("list element types are not identical");
  }
  const additions = patch.filter((item) => directiveOf(item) === undefined);
  const deleted = new Set<string>();
  for (const item of patch) {
    const directive = directiveOf(item);
    if (directive === "replace") return additions;
    if (directive === "delete") deleted.add(identify(item));
    else if (directive !== undefined)
      throw unexplained(`unknown patch type: ${stringifyJson(directive)}`);
  }

  const remaining = target.filter((item) => !deleted.has(identify(item)));
  const merged = remaining.some(isObject) ? [...remaining] : [...new Set(remaining)];
  const positions = positionsIn(merged, identify);
  for (const item of additions) {
    const at = positions.get(identify(item)) ?? merged.length;
    const current = merged[at];
    positions.set(identify(item), at);
    merged[at] =
      isObject(current) && isObject(item) ? strategicPatch(current, item, node.items) : item;
  }
  return arrange(merged, additions, remaining, identify);
}

function positionsIn(list: unknown[], identify: Identify): Map<string, number> {
  return new Map(list.map((item, i) => [identify(item), i] as const).reverse());
}

/** Puts the items that `order` names in its order. Another goes ahead only of those it preceded. */
function arrange(
  items: unknown[],
  order: unknown[],
  before: unknown[],
  identify: Identify,
): unknown[] {
  const wanted = positionsIn(order, identify);
  const earlier = positionsIn(before, identify);
  const rank = (item: unknown, among: Map<string, number>): number =>
    among.get(identify(item)) ?? NaN;
  const named = items.filter((item) => wanted.has(identify(item)));
  const others = items.filter((item) => !wanted.has(identify(item)));

  const result: unknown[] = [];
  let next = 0;
  for (const item of named.sort((a, b) => rank(a, wanted) - rank(b, wanted))) {
    while (next < others.length && rank(others[next], earlier) < rank(item, earlier)) {
      result.push(others[next++]);
    }
    result.push(item);
  }
  return [...result, ...others.slice(next)];
}
