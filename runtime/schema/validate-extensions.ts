import { type Fields, getField, isObject } from "../util/json.js";
import type { ObjectMeta } from "../meta/object.js";
import type { JsonSchema } from "../meta/schema.js";
import {
  childPath,
  duplicateValue,
  type FieldError,
  invalidValue,
  requiredValue,
} from "./field-errors.js";
import { stringifyJson } from "../meta/encode.js";
import { sorted } from "./json.js";
import { dns1035Label, pathSegment } from "../meta/names.js";
import { schemaOfField } from "./structural.js";
import { validateMetadata } from "./validate-metadata.js";

type Check = (value: unknown, schema: JsonSchema, path: string) => FieldError[];

function everywhere(check: Check, root: unknown, rootSchema: JsonSchema): FieldError[] {
  const errors: FieldError[] = [];
  function visit(value: unknown, schema: JsonSchema | undefined, path: string): void {
    if (!schema || typeof value !== "object" || value === null) return;
    errors.push(...check(value, schema, path));
    if (Array.isArray(value))
      value.forEach((item, i) => visit(item, schema.items, `${path}[${i}]`));
    else {
      for (const [key, field] of Object.entries(value)) {
        const at = getField(schema.properties, key) ? childPath(path, key) : `${path}[${key}]`;
        visit(field, schemaOfField(schema, key), at);
      }
    }
  }
  visit(root, rootSchema, "");
  return errors;
}

/** The repeated items in lists of type `set` and `map`. */
export function validateListTypes(object: Fields, schema: JsonSchema): FieldError[] {
  return everywhere(repeatedItems, object, schema);
}

const repeatedItems: Check = (list, schema, path) => {
  const type = schema["x-kubernetes-list-type"];
  if (!Array.isArray(list) || (type !== "set" && type !== "map")) return [];
  const keys = schema["x-kubernetes-list-map-keys"];
  const stray = keys ? list.findIndex((item) => item !== null && !isObject(item)) : -1;
  if (stray >= 0) {
    const detail = "must be an object for an array of list-type map";
    return [invalidValue(`${path}[${stray}]`, list[stray], detail)];
  }
  const counts = new Map<string, number>();
  return list.flatMap((item: Fields | null, i) => {
    const identity = sorted(
      keys ? Object.fromEntries(keys.map((key) => [key, getField(item ?? {}, key)])) : item,
    );
    const text = stringifyJson(identity);
    const count = (counts.get(text) ?? 0) + 1;
    counts.set(text, count);
    return count === 2 ? [duplicateValue(`${path}[${i}]`, identity)] : [];
  });
};

/** The faults in the type and metadata of embedded resources. */
export function validateEmbedded(object: Fields, schema: JsonSchema): FieldError[] {
  return everywhere(embeddedResource, object, schema);
}

const embeddedResource: Check = (value, schema, path) => {
  if (!path || !schema["x-kubernetes-embedded-resource"] || !isObject(value)) return [];
  const errors: FieldError[] = [];
  for (const key of ["apiVersion", "kind"]) {
    const text = value[key];
    const field = `${path}.${key}`;
    if (text === undefined) errors.push(requiredValue(field));
    else if (typeof text !== "string") errors.push(invalidValue(field, text, "must be a string"));
    else if (text === "") errors.push(invalidValue(field, text, "must not be empty"));
    else if (key === "kind") {
      const faults = dns1035Label(text.toLowerCase()).join();
      const detail = `may have mixed case, but should otherwise match: ${faults}`;
      if (faults) errors.push(invalidValue(field, text, detail));
    } else if (text.split("/").length > 2) {
      errors.push(invalidValue(field, text, `unexpected GroupVersion string: ${text}`));
    }
  }
  if (isObject(value.metadata)) {
    const metadata: ObjectMeta = { name: "optional", ...value.metadata };
    errors.push(...validateMetadata(metadata, pathSegment, `${path}.metadata`));
  }
  return errors;
};
