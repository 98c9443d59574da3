import { clone, type Fields, getField, isObject } from "../../../runtime/util/json.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";

type Path = (string | number)[];

function schemaAt(schema: JsonSchema | undefined, step: string | number): JsonSchema | undefined {
  if (typeof step === "number") return schema?.items;
  const values = schema?.additionalProperties;
  return getField(schema?.properties, step) ?? (typeof values === "object" ? values : undefined);
}

/** A sample without its status and without the nulls that the server drops. */
export function asStored({ status: _status, ...sample }: Fields, root: JsonSchema): Fields {
  function prune(value: unknown, schema: JsonSchema | undefined): unknown {
    if (Array.isArray(value)) return value.map((item) => prune(item, schema?.items));
    if (!isObject(value)) return value;
    const kept = Object.entries(value).filter(
      ([key, field]) => field !== null || schemaAt(schema, key)?.nullable,
    );
    return Object.fromEntries(
      kept.map(([key, field]) => [key, prune(field, schemaAt(schema, key))]),
    );
  }
  return prune(sample, root) as Fields;
}

/** Copies of a sample in each of which one value has the wrong type: its first, its last and its deepest. */
export function spoilt(sample: Fields, root: JsonSchema): { path: Path; object: Fields }[] {
  const typed: { path: Path; wrong: unknown }[] = [];
  function visit(value: unknown, schema: JsonSchema | undefined, path: Path): void {
    if (typeof value === "object") {
      const steps = Array.isArray(value) ? value.keys() : Object.keys(value ?? {});
      for (const step of steps)
        visit((value as Fields)[step], schemaAt(schema, step), [...path, step]);
    } else if (schema?.type ?? schema?.["x-kubernetes-int-or-string"]) {
      typed.push({ path, wrong: schema?.type === "string" ? 1 : schema?.type ? "wrong" : true });
    }
  }
  const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...own } = sample;
  visit(own, root, []);
  if (typed.length === 0) typed.push({ path: ["metadata", "name"], wrong: 1 });
  const deepest = typed.toSorted((a, b) => b.path.length - a.path.length)[0]!;
  return [...new Set([typed[0]!, typed.at(-1)!, deepest])].map(({ path, wrong }) => {
    const object = clone(sample);
    path.slice(0, -1).reduce((at, step) => at[step] as Fields, object)[path.at(-1)!] = wrong;
    return { path, object };
  });
}
