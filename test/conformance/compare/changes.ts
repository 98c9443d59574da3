// Small changes to an object, drawn from its schema and its own values alone. A real apiserver
// decides which of them are mistakes.
import { isObject } from "../../../runtime/util/json.js";

/** A function that picks one of some choices, the same way for the same seed. */
export function picker(seed) {
  let state = [...seed].reduce((hash, char) => Math.imul(hash, 31) + char.charCodeAt(0), 7);
  return (choices) => {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    return choices[Math.floor(((state >>> 0) / 2 ** 32) * choices.length)];
  };
}

export const rulesOf = (node) => node.schema["x-kubernetes-validations"] ?? [];

/** The strings and numbers that a node's CEL rules mention. */
export function literalsOf(node) {
  return rulesOf(node).flatMap(({ rule }) =>
    [...rule.matchAll(/'([^']*)'|"([^"]*)"|\b(\d+)\b/g)].map(([, single, double, digits]) =>
      digits ? Number(digits) + 1 : (single ?? double),
    ),
  );
}

const FORMATS = { byte: ["b3RoZXI="], "date-time": ["2030-01-01T00:00:00Z"] };

/** Values that suit a node's type, and might well be right. */
function plausible(node, current, literals, pick, depth = 0) {
  const { type, format, required = [], additionalProperties } = node.schema;
  const inScope = [...literals, ...literalsOf(node)];
  const one = (below) => pick(plausible(below, undefined, inScope, pick, depth + 1));
  const mentioned = (kind) => inScope.filter((each) => typeof each === kind);
  if (node.schema.enum) return node.schema.enum;
  if (node.goType === "Quantity") return ["1", "1m", "1000Gi"];
  if (node.goType === "MicroTime") return ["2030-01-01T00:00:00.000000Z"];
  if (node.goType === "IntOrString" || node.schema["x-kubernetes-int-or-string"])
    return [1, 81, "other", "50%"];
  if (type === "boolean") return [true, false];
  if (type === "integer" || type === "number")
    return [1, 2, Number(current ?? 30_099) + 1, ...mentioned("number")];
  if (type === "string") {
    const near = typeof current === "string" ? [current.replace(/\d*$/, (n) => Number(n) + 1)] : [];
    return FORMATS[format] ?? ["other", ...near, ...mentioned("string")];
  }
  if (type === "array") return [[...(Array.isArray(current) ? current : []), one(node.items)]];
  if (isObject(additionalProperties)) return [{ ...current, other: one(node.field("other")) }];
  const names = [...node.fields.keys()];
  const some = depth < 3 && names.length > 0 ? [pick(names), pick(names)] : [];
  const filled = (fields) =>
    Object.fromEntries(fields.map((name) => [name, one(node.field(name))]));
  return [filled(required), filled([...required, ...some])];
}

/** Values that suit a node's type, as people get them wrong. */
function suspect(node, current) {
  const { type, format, additionalProperties } = node.schema;
  if (node.goType === "Quantity") return ["-1", "0", "1000Gi"];
  if (node.goType === "IntOrString") return [-1, 0, 70_000, "Not_Valid", "150%", "8080"];
  if (type === "integer" || type === "number") return [-1, 0, 70_000];
  if (type === "array") return current?.length ? [[], [...current, current[0]]] : [[]];
  if (isObject(additionalProperties))
    return [{}, { ...current, "not valid": Object.values(current ?? {})[0] ?? "1" }];
  if (type === "object") return [{}];
  if (type !== "string" || format in FORMATS) return [];
  const text = String(current ?? "other");
  const recased = text === text.toLowerCase() ? text.toUpperCase() : text.toLowerCase();
  return ["", "Not_Valid!", recased, `${text}.x`, `../${text}`, "a".repeat(64), "a".repeat(254)];
}

const SKIPPED = /^(apiVersion|kind|status|metadata\.(?!name$|labels|annotations).*)$/;

/** Every value in an object, and every field that it could have next to them. */
function* places(value, node, path = [], above = []) {
  const ruled = rulesOf(node).length > 0 ? [...above, node] : above;
  if (SKIPPED.test(path.join("."))) return;
  if (path.length > 0 && path.join() !== "metadata")
    yield { path, node, value, isRuled: ruled.length > 0, literals: above.flatMap(literalsOf) };
  if (Array.isArray(value)) {
    for (const [i, item] of value.entries()) yield* places(item, node.items, [...path, i], ruled);
  } else if (isObject(value)) {
    for (const name of new Set([...Object.keys(value), ...node.fields.keys()])) {
      const field = node.field(name);
      if (field) yield* places(value[name] ?? undefined, field, [...path, name], ruled);
    }
  }
}

const hasRules = (node) => JSON.stringify(node.schema).includes('"x-kubernetes-validations"');

/**
 * Up to `count` different changes, as operations of a JSON patch. `wrong` is how many in four use a
 * suspect value. With `nearRules`, they touch only what a CEL rule can see.
 */
export function changesOf(object, root, { count, pick, wrong, nearRules }) {
  const all = [...places(object, root)].filter(
    ({ node, isRuled }) => !nearRules || isRuled || hasRules(node),
  );
  const present = all.filter(({ value }) => value !== undefined);
  // Every kind has the same metadata, which would otherwise be most of a small object.
  const content = present.filter(({ path }) => path[0] !== "metadata");
  const pools = [present, content, content, all].filter((pool) => pool.length > 0);
  const changes = new Map();
  for (let i = 0; pools.length > 0 && i < count * 3 && changes.size < count; i++) {
    const { path, node, value: current, literals } = pick(pick(pools));
    const suspects = pick([0, 1, 2, 3]) < wrong ? suspect(node, current) : [];
    const values = suspects.length > 0 ? suspects : plausible(node, current, literals, pick);
    const value = pick([0, 1, 2, 3, 4]) === 0 ? undefined : pick(values);
    if (JSON.stringify(value) === JSON.stringify(current)) continue;
    const op = value === undefined ? "remove" : current === undefined ? "add" : "replace";
    const steps = path.map((step) => String(step).replaceAll("~", "~0").replaceAll("/", "~1"));
    const change = { op, path: `/${steps.join("/")}`, value };
    changes.set(JSON.stringify(change), change);
  }
  return [...changes.values()];
}
