import { getField } from "../../runtime/util/json.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { type Marker, refuseMarker } from "./comment.js";
import { suggest } from "./errors.js";

/** A field's name, or `null` for an index, a wildcard or a filter. */
export type Step = string | null;

const STEP =
  /\.((?:\\.|[^.[\]\\\s])+)|\['([^']*)'\]|\[(?:"[^"]*"|'[^']*'|\[[^\]]*\]|[^\]"'[])*\]|\.(?=\.)/gy;

/** The steps of a JSONPath such as `.status.conditions[?(@.type=="Ready")].status`. */
export function parsePath(marker: Marker, path: string): Step[] {
  const matches = [...path.matchAll(STEP)];
  if (path === "" || matches.map(([text]) => text).join("") !== path) {
    refuseMarker(
      marker,
      `cannot read the path ${JSON.stringify(path)}; write it like .spec.replicas`,
    );
  }
  return matches.map(([, name, quoted]) =>
    name === "*" ? null : (quoted ?? name?.replace(/\\(.)/g, "$1") ?? null),
  );
}

/** The schema that a path leads to, or nothing where the schema leaves that open. */
export function schemaAt(
  root: JsonSchema,
  steps: readonly Step[],
  marker: Marker,
): JsonSchema | undefined {
  let schema = root;
  for (const step of steps) {
    const { properties, items, additionalProperties: values } = schema;
    const next = step === null ? items : (getField(properties, step) ?? values);
    if (typeof next === "object") schema = next;
    else if (step === null || schema["x-kubernetes-preserve-unknown-fields"]) return undefined;
    else {
      const remedy = items
        ? "choose an item first, as with [0]"
        : suggest(step, Object.keys(properties ?? {}));
      refuseMarker(marker, `has a path with ${step}, which is no field there; ${remedy}`);
    }
  }
  return schema;
}
