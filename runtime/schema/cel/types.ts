import type { JsonSchema } from "../../meta/schema.js";
import { getField, isObject } from "../../util/json.js";

/** The type of an expression. In a signature, a capital letter stands for any one type. */
export interface Type {
  readonly name: string;
  readonly params: readonly Type[];
  /** Set on an object with declared fields. Each place in a schema has a type of its own. */
  readonly schema?: JsonSchema;
}

/** A type by its name and parameters. */
export const typeNamed = (name: string, ...params: Type[]): Type => ({ name, params });

/** A type that shows only at run time. */
export const DYN: Type = typeNamed("dyn");

/** What an empty list holds, until its use settles it. */
export const UNSETTLED: Type = typeNamed("unsettled");

/** The types that `null` is no value of. */
const NEVER_NULL = /^(bool|bytes|double|int|list|map|string|type|uint)$/;

/** Reads a list of types, such as `string, map(K, list(V))`. */
export function parseTypes(text: string): Type[] {
  const levels: Type[][] = [[]];
  for (const [token] of text.matchAll(/[\w.]+|[()]/g)) {
    const level = levels.at(-1) as Type[];
    if (token === "(") levels.push(level.at(-1)?.params as Type[]);
    else if (token === ")") levels.pop();
    else level.push(typeNamed(token));
  }
  return levels[0] as Type[];
}

/** A type as `parseTypes` reads it. */
export function showType({ name, params }: Type): string {
  if (name === UNSETTLED.name) return DYN.name;
  return params.length > 0 ? `${name}(${params.map(showType).join(", ")})` : name;
}

/** The type that covers two others, or nothing if a value of one cannot stand for the other. */
export function join(a: Type, b: Type): Type | undefined {
  if (a === UNSETTLED || b === UNSETTLED) return a === UNSETTLED ? b : a;
  if (a.name === "dyn" || b.name === "dyn") return DYN;
  if (a.name === "null_type" && !NEVER_NULL.test(b.name)) return b;
  if (b.name === "null_type" && !NEVER_NULL.test(a.name)) return a;
  if (a.name !== b.name || a.schema !== b.schema) return undefined;
  const params = a.params.map((param, i) => join(param, b.params[i] as Type));
  return params.includes(undefined) ? undefined : { ...a, params: params as Type[] };
}

/** The type of a call's result, or nothing if its arguments do not fit the parameters. */
export function resultOfCall(
  params: readonly Type[],
  result: Type,
  args: readonly Type[],
): Type | undefined {
  const bound = new Map<string, Type | undefined>();
  const isVariable = ({ name }: Type): boolean => name.length === 1;
  const fits = (param: Type, arg: Type): boolean => {
    if (isVariable(param)) {
      bound.set(param.name, join(bound.get(param.name) ?? UNSETTLED, arg));
      return bound.get(param.name) !== undefined;
    }
    if (param.params.length === 0) return join(param, arg) !== undefined;
    if (arg.name === "dyn" || arg === UNSETTLED) return param.params.every((p) => fits(p, arg));
    return param.name === arg.name && param.params.every((p, i) => fits(p, arg.params[i] as Type));
  };
  const fill = (type: Type): Type =>
    isVariable(type)
      ? (bound.get(type.name) ?? UNSETTLED)
      : typeNamed(type.name, ...type.params.map(fill));
  const isFit = params.length === args.length && params.every((p, i) => fits(p, args[i] as Type));
  return isFit ? fill(result) : undefined;
}

const SCALARS: Readonly<Record<string, string>> = {
  boolean: "bool",
  integer: "int",
  number: "double",
  string: "string",
};

const STRING_FORMATS: Readonly<Record<string, string>> = {
  byte: "bytes",
  date: "timestamp",
  "date-time": "timestamp",
  duration: "duration",
};

/** The type that a rule sees a schema's values as. It cannot see those of a schema with none. */
export function typeOfSchema(given: JsonSchema): Type | undefined {
  if (given["x-kubernetes-int-or-string"]) return DYN;
  const schema = given["x-kubernetes-embedded-resource"] ? asResource(given) : given;
  const { type, format = "", items, additionalProperties: rest } = schema;
  if (type === "array") {
    const item = items && typeOfSchema(items);
    return item && typeNamed("list", item);
  }
  if (type === "object" && isObject(rest)) {
    const value = typeOfSchema(rest);
    return value && typeNamed("map", typeNamed("string"), value);
  }
  if (type === "object") return { ...typeNamed("object"), schema };
  const name =
    (type === "string" && getField(STRING_FORMATS, format)) || getField(SCALARS, type ?? "");
  return name ? typeNamed(name) : undefined;
}

const resources = new WeakMap<JsonSchema, JsonSchema>();

/** The schema of a whole or embedded resource, with the part of its frame that every rule sees. */
export function asResource(schema: JsonSchema): JsonSchema {
  const { apiVersion, kind, metadata } = schema.properties ?? {};
  const { name, generateName } = metadata?.properties ?? {};
  if ([apiVersion, kind, name, generateName].every((each) => each?.type === "string"))
    return schema;
  const text: JsonSchema = { type: "string" };
  const framed = resources.get(schema) ?? {
    ...schema,
    properties: {
      ...schema.properties,
      apiVersion: text,
      kind: text,
      metadata: { type: "object", properties: { name: text, generateName: text } },
    },
  };
  resources.set(schema, framed);
  return framed;
}
