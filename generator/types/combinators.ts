import { deepEqual, getField, setField } from "../../runtime/util/json.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";

/**
 * Folds into a schema what its `allOf`, `anyOf` and `oneOf` demand of every value. Kubernetes has
 * them only to validate what is declared beside them, so they narrow a type and never replace it.
 */
export function withCombinators(
  schema: JsonSchema,
  resolve: (name: string) => JsonSchema | undefined,
  within: readonly string[] = [],
): JsonSchema {
  if (!schema.allOf && !schema.anyOf && !schema.oneOf && !schema.not) return schema;
  const { allOf = [], not, ...own } = schema;
  let result: JsonSchema = own;
  for (const { $ref, ...branch } of allOf) {
    if ($ref !== undefined && !within.includes($ref)) {
      result = both(result, withCombinators(resolve($ref) ?? {}, resolve, [...within, $ref]));
    }
    result = both(result, withCombinators(branch, resolve, within));
  }
  for (const branches of [schema.anyOf, schema.oneOf]) {
    if (!branches?.length) continue;
    if (branches.every((branch) => branch.enum?.length)) {
      result = both(result, { enum: branches.flatMap((branch) => branch.enum!) });
    }
    const required = branches[0]!.required?.filter((name) =>
      branches.every((branch) => branch.required?.includes(name)),
    );
    if (required?.length) result = both(result, { required });
  }
  if (not?.enum && result.enum && Object.keys(not).length === 1) {
    result = { ...result, enum: result.enum.filter((value) => !includes(not.enum!, value)) };
  }
  return result;
}

const includes = (values: readonly unknown[], value: unknown): boolean =>
  values.some((other) => deepEqual(other, value));

/** A schema for the values that two schemas both accept. */
function both(a: JsonSchema, b: JsonSchema): JsonSchema {
  const result = { ...b, ...a };
  if (a.enum && b.enum) result.enum = a.enum.filter((value) => includes(b.enum!, value));
  if (a.required && b.required) result.required = [...a.required, ...b.required];
  if (a.items && b.items) result.items = narrowed(a.items, b.items);
  if (a.properties && b.properties) {
    result.properties = { ...a.properties };
    for (const [name, schema] of Object.entries(b.properties)) {
      const declared = getField(a.properties, name);
      setField(result.properties, name, declared ? narrowed(declared, schema) : schema);
    }
  }
  return result;
}

const narrowed = (schema: JsonSchema, by: JsonSchema): JsonSchema => ({
  ...schema,
  allOf: [...(schema.allOf ?? []), by],
});
