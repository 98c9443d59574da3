// Objects made to reach each CEL rule of a CRD, since published samples reach few and break none.
import { escapeName } from "../../../runtime/schema/cel/names.js";
import { validateValues } from "../../../runtime/schema/validate-values.js";
import { isObject } from "../../../runtime/util/json.js";
import { literalsOf, rulesOf } from "./changes.js";

const TEXTS =
  `a b A 1 0 1s 90m 0s 1h 1Gi 50% / /a /a//b a/b a.b *.a.b example.com/a 10.0.0.1 10.0.0.0/8
  ::1 https://example.com https://example.com/a?b#c v1 1.2.3 YQ== 2030-01-01T00:00:00Z 2031-01-01T00:00:00Z`
    .split(/\s+/)
    .concat("", "a".repeat(64));

/** The key of the first entry of every map that is made. */
const KEY = "a";

/** Each place in a schema that has rules, with the steps to its first value. */
export function* ruledPlaces(schema, route = []) {
  if (rulesOf({ schema }).length > 0) yield { schema, route };
  for (const [name, field] of Object.entries(schema.properties ?? {}))
    yield* ruledPlaces(field, [...route, name]);
  if (schema.items) yield* ruledPlaces(schema.items, [...route, 0]);
  if (isObject(schema.additionalProperties))
    yield* ruledPlaces(schema.additionalProperties, [...route, KEY]);
}

/**
 * A value that fits a schema, and has something at the end of `route`. From there on it has some of
 * the fields and literals that the rules mention.
 */
function make(schema, pick, route, mentioned = { words: [], literals: [] }) {
  const [step, ...rest] = route ?? [];
  if (route?.length === 0) {
    const words = rulesOf({ schema }).flatMap(({ rule }) => rule.match(/\w+/g));
    const literals = literalsOf({ schema }).flatMap((each) =>
      typeof each === "number" ? [each, each - 1, each - 2] : [each, each, `/${each}`, `a${each}a`],
    );
    mentioned = {
      words,
      literals,
      odds: pick([
        [0, 0, 1],
        [0, 1],
        [0, 1, 1, 1, 1, 1],
      ]),
    };
  }
  const below = (field, key) => make(field, pick, key === step ? rest : undefined, mentioned);
  const fits = (value) => validateValues(value, schema, undefined).length === 0;
  const { type, properties = {}, required = [], items, additionalProperties: values } = schema;

  if (type === "array") {
    const length = Math.min(
      Math.max(mentioned.odds ? pick([0, 1, 1, 2, 2, 3]) : 1, schema.minItems ?? 0),
      schema.maxItems ?? 9,
    );
    const list = Array.from({ length }, (_, i) => below(items, i));
    return list.length > 1 && pick([0, 1, 2]) === 0 ? list.with(1, list[0]) : list;
  }
  if (isObject(values)) {
    const key = mentioned.odds ? String(pick([KEY, "", ...mentioned.literals])) : KEY;
    return { [key]: below(values, key) };
  }
  if (type === "object" || (!type && !schema["x-kubernetes-int-or-string"])) {
    const names = Object.keys(properties);
    const isMentioned = (name) =>
      [name, escapeName(name)].some((word) => mentioned.words.includes(word));
    const chosen = names.filter(
      (name) =>
        name === step || required.includes(name) || (isMentioned(name) && pick(mentioned.odds)),
    );
    if (
      chosen.length < schema.minProperties ||
      (route?.length === 0 && names.length > 0 && !pick([0, 1, 1]))
    )
      chosen.push(pick(names));
    const frame = schema["x-kubernetes-embedded-resource"] && { apiVersion: "v1", kind: "Pod" };
    return {
      ...Object.fromEntries(chosen.map((name) => [name, below(properties[name], name)])),
      ...frame,
    };
  }
  const general = schema.enum ?? [true, false, 0, 1, 2, 100, schema.minimum ?? 1, ...TEXTS];
  const pools = [mentioned.literals, general]
    .map((pool) => pool.filter(fits))
    .filter((pool) => pool.length > 0);
  return pools.length > 0 ? pick(pick(pools)) : "a";
}

/** Whole objects of a kind that differ at a place. Each has the one name, unless a rule is about it. */
export function objectsFor({ apiVersion, kind, schema }, { route }, pick, count) {
  const made = Array.from({ length: count }, () => {
    const content = make(schema, pick, route);
    const name =
      route.length === 0 ? pick(["ruled", "ruled", "cluster", "a.b", "a".repeat(64)]) : "cluster";
    return { ...content, apiVersion, kind, metadata: { name: content.metadata?.name || name } };
  });
  return [...new Map(made.map((object) => [JSON.stringify(object), object])).values()];
}
