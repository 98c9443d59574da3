import { isObject } from "../../runtime/util/json.js";
import type { JsonSchema, Schemas } from "../../runtime/meta/schema.js";
import { deepPartial } from "./deep-partial.js";
import { metaSchemas } from "./meta-schemas.js";
import {
  type Field,
  type Lazy,
  lazy,
  OPEN_OBJECT,
  type SourceType,
  unionOf,
} from "./source-type.js";

/** A type that kubeloom ships. */
export type BuiltIn = (...typeArguments: Lazy[]) => SourceType;

type Definitions = Schemas["definitions"];

/** The types that one of kubeloom's entry points offers to CRDs, by name. */
export async function builtInsOf(entryPoint: string): Promise<Map<string, BuiltIn>> {
  const types = new Map<string, BuiltIn>();
  const [, label, version] = /^kubeloom\/kubernetes\/([^./]+)[^/]*\/(\w+)$/.exec(entryPoint) ?? [];
  if (entryPoint !== "kubeloom" && !label) return types;

  for (const [name, schema] of metaSchemas) types.set(name, () => fromSchema(schema, {}));
  if (!label) {
    return types
      .set("DeepReadonly", (type) => type?.() ?? { form: "unknown" })
      .set("DeepPartial", (type) => deepPartial(type?.() ?? { form: "unknown" }));
  }

  // oxlint-disable-next-line no-restricted-imports -- Read as data, and only for types that import the built-ins.
  const { schemas } = await import("kubeloom/kubernetes/fake");
  const { definitions } = schemas;
  for (const [id, schema] of Object.entries(definitions)) {
    const name = lastPart(id);
    if (id.endsWith(`.${label}.${version}.${name}`))
      types.set(name, () => fromSchema(schema, definitions));
  }
  return types;
}

/** The keywords that carry over. A CRD may not have the others, such as patch strategies. */
const KEPT =
  /^(default|format|pattern|m(in|ax)\w+|x-kubernetes-(list-[\w-]+|map-type|embedded-resource|preserve-unknown-fields))$/;

const lastPart = (id: string): string => id.slice(id.lastIndexOf(".") + 1);

function resolve(schema: JsonSchema, definitions: Definitions): JsonSchema {
  const { $ref: id, ...own } = schema;
  if (id === undefined) return schema;
  const meta = id.startsWith("io.k8s.apimachinery.") ? metaSchemas.get(lastPart(id)) : undefined;
  return { ...resolve(meta ?? definitions[id]!, definitions), ...own };
}

/** `keys` are the fields by which the list around this schema tells its items apart. */
function fromSchema(given: JsonSchema, definitions: Definitions, keys: string[] = []): SourceType {
  const schema = resolve(given, definitions);
  const {
    type,
    properties,
    required = [],
    additionalProperties: values,
    items,
    enum: allowed,
  } = schema;
  const keywords: JsonSchema = Object.fromEntries(
    Object.entries(schema).filter(([name]) => KEPT.test(name)),
  );

  // Go's byte slices are published as strings with a list type.
  if (type !== "array") delete keywords["x-kubernetes-list-type"];

  if (schema["x-kubernetes-int-or-string"])
    return unionOf([{ form: "number" }, { form: "string", keywords }]);
  if (allowed) {
    return unionOf(allowed.map((value) => ({ form: "literal", value: value as string, keywords })));
  }
  if (type === undefined) return { form: "unknown" };
  if (type === "integer") return { form: "number", keywords: { type, ...keywords } };
  if (type === "array") {
    const itemKeys = keywords["x-kubernetes-list-map-keys"];
    return {
      form: type,
      items: lazy(() => fromSchema(items ?? {}, definitions, itemKeys)),
      keywords,
    };
  }
  if (type !== "object") return { form: type, keywords };
  if (!properties && !values) return OPEN_OBJECT;

  const fields = Object.entries(properties ?? {}).map(([name, property]): [string, Field] => {
    const optional = !required.includes(name);
    // A list's key has to be there, so it gets an empty default where it has none.
    const kept =
      optional && keys.includes(name)
        ? { default: "", ...property }
        : withoutEmptyDefault(property);
    return [name, { type: lazy(() => fromSchema(kept, definitions)), optional }];
  });
  const rest = isObject(values)
    ? lazy(() => fromSchema(withoutEmptyDefault(values), definitions))
    : undefined;
  return { form: type, fields: new Map(fields), values: rest, keywords };
}

/** Go's zero values are published as defaults. In a CRD they would be stored, or fail validation. */
function withoutEmptyDefault(schema: JsonSchema): JsonSchema {
  const { default: value, ...rest } = schema;
  const isEmpty = !value || (isObject(value) && Object.keys(value).length === 0);
  const kept = isEmpty ? rest : schema;
  return kept.items ? { ...kept, items: withoutEmptyDefault(kept.items) } : kept;
}
