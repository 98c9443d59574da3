import type { Module } from "../model.js";

/**
 * A type, as an OpenAPI schema that says only what TypeScript can. Kubernetes' extensions are
 * resolved and objects have become structs. With no field but `key`, it is any value.
 */
export interface Type {
  /** Equal for equal types. */
  readonly key: string;
  readonly type?: "string" | "number" | "boolean" | "array" | "object";
  readonly enum?: readonly unknown[];
  readonly items?: Type;
  readonly additionalProperties?: Type;
  readonly anyOf?: readonly Type[];
  readonly nullable?: true;
  /** Refers to a declared type of the output. */
  readonly struct?: Struct;
  /** Refers to a type that `kubeloom` exports. */
  readonly shipped?: string;
}

/** What a doc comment says, before it is wrapped and escaped. */
export interface Doc {
  readonly description: string;
  /** Lines such as `@minimum 1`. */
  readonly tags: string;
}

/** One field of a struct. */
export interface Member extends Doc {
  readonly name: string;
  readonly type: Type;
  readonly optional: boolean;
  /** Its schema says that the server fills it in. */
  readonly defaulted?: boolean;
}

/** An object with declared fields, which becomes a declared type. */
export interface Struct extends Doc {
  readonly id: number;
  /** Set on kinds and on definitions. Other structs are named after where they occur. */
  readonly owner?: { readonly name: string; readonly module: Module; readonly isKind: boolean };
  /** The name of the definition that it comes from. */
  readonly definition?: string | undefined;
  members: readonly Member[];
  /** The type of fields that are not declared, where it takes any. */
  rest?: Type;
  /** In a discriminated union, the fields that each member narrows. */
  variants?: readonly (readonly Member[])[] | undefined;
  /** The shipped type that it narrows. */
  base?: string;
  description: string;
}

/** Any value. */
export const unknownType: Type = { key: "unknown" };

/** The scalar types. */
export const scalarTypes = {
  string: { key: "string", type: "string" },
  number: { key: "number", type: "number" },
  integer: { key: "number", type: "number" },
  boolean: { key: "boolean", type: "boolean" },
} as const satisfies Record<string, Type>;

/** One of some values; with none, no value. */
export const enumOf = (values: readonly unknown[]): Type => ({
  key: JSON.stringify(values),
  enum: values,
});

/** A list. */
export const arrayOf = (items: Type): Type => ({ key: `(${items.key})[]`, type: "array", items });

/** An object with any keys. */
export const mapOf = (values: Type): Type => ({
  key: `{${values.key}}`,
  type: "object",
  additionalProperties: values,
});

/** A reference to a struct. */
export const structType = (struct: Struct): Type => ({
  key: `#${struct.id}`,
  type: "object",
  struct,
});

/** A reference to a type that `kubeloom` exports. */
export const shippedType = (name: string): Type => ({ key: name, type: "object", shipped: name });

/** A type or null. */
export const orNull = (type: Type): Type =>
  type.nullable || type === unknownType ? type : { ...type, key: `${type.key}?`, nullable: true };

/** Any of some types. */
export function unionOf(types: readonly Type[]): Type {
  const anyOf = [...new Map(types.map((type) => [type.key, type])).values()];
  if (anyOf.includes(unknownType)) return unknownType;
  return anyOf.length === 1
    ? anyOf[0]!
    : { key: `(${anyOf.map(({ key }) => key).join("|")})`, anyOf };
}

/** Visits the references in a type. `contained` is true within a list or map. */
export function visitReferences(
  type: Type,
  visit: (reference: Type, contained: boolean) => void,
  contained = false,
): void {
  if (type.struct || type.shipped) visit(type, contained);
  const inner = type.items ?? type.additionalProperties;
  if (inner) visitReferences(inner, visit, true);
  for (const branch of type.anyOf ?? []) visitReferences(branch, visit, contained);
}
