import { unescape } from "node:querystring";
import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { type Fields, getField, isObject } from "../../../runtime/util/json.js";

const OPEN = { "x-kubernetes-preserve-unknown-fields": true } as const;
/** `kubectl apply` copies a CRD into an annotation, which holds 256 KiB. */
const MAX_BYTES = 200_000;
const MAX_DEPTH = 32;
/** How many schemas may describe one value. */
const MAX_PARTS = 200;

const BOUNDS: Readonly<Record<string, readonly string[]>> = {
  string: ["minLength", "maxLength"],
  integer: ["minimum", "maximum"],
  number: ["minimum", "maximum"],
  array: ["minItems", "maxItems"],
};

/**
 * A structural schema that keeps and accepts every value that a chart's JSON Schema does. What it
 * cannot say, it leaves open, and helm checks. A large schema is cut off at the depth that fits.
 */
export function specSchemaOf(document: unknown): JsonSchema {
  let fitting: JsonSchema = { type: "object", ...OPEN };
  for (let depth = 1, size = 0; depth <= MAX_DEPTH; depth++) {
    const converter = new Converter(document);
    const schema = converter.object(converter.partsOf([document]), depth);
    const length = Buffer.byteLength(stringifyJson(schema));
    if (length > MAX_BYTES || converter.isSpent || length === size) break;
    [fitting, size] = [schema, length];
  }
  return fitting;
}

/** A value's schemas are its parts: all of them hold, so leaving one out only accepts more. */
class Converter {
  readonly #document: unknown;
  /** Each node takes more than ten bytes, so this is reached only by a schema that is too large. */
  #nodes = MAX_BYTES / 10;

  constructor(document: unknown) {
    this.#document = document;
  }

  get isSpent(): boolean {
    return this.#nodes < 0;
  }

  /** Follows `$ref`, `allOf`, and a union whose other branches are null. */
  partsOf(schemas: readonly unknown[]): Fields[] {
    const seen = new Set(schemas);
    const parts: Fields[] = [];
    for (const schema of seen) {
      if (!isObject(schema) || parts.length >= MAX_PARTS) continue;
      // Below an `$id`, references have another base.
      if (schema !== this.#document && /^[^#]/.test(String(schema.$id ?? ""))) {
        parts.push({
          type: schema.$ref ? undefined : schema.type,
          description: schema.description,
        });
      } else if (typeof schema.$ref === "string") {
        // Older drafts pass over what stands beside a reference.
        parts.push({ description: schema.description });
        seen.add(this.#target(schema.$ref));
      } else {
        parts.push(schema);
        const only = unionsOf(schema).filter((branches) => branches.length === 1);
        for (const each of [...listOf(schema.allOf), ...only.flat()]) seen.add(each);
      }
    }
    return parts;
  }

  /** Unknown fields are always kept: helm then reports a misspelt one, where the server would drop it. */
  object(parts: readonly Fields[], depth: number): JsonSchema {
    const named = parts.map(({ properties }) => properties).filter(isObject);
    const names = [...new Set(named.flatMap(Object.keys))];
    if (names.length > 0) {
      const convert = (name: string): [string, JsonSchema] => [
        name,
        this.#convert(
          named.map((each) => getField(each, name)),
          depth - 1,
        ),
      ];
      return { type: "object", ...OPEN, properties: Object.fromEntries(names.map(convert)) };
    }
    const values = parts
      .filter((each) => !each.patternProperties)
      .map((each) => each.additionalProperties);
    if (!values.some(isObject)) return { type: "object", ...OPEN };
    return { type: "object", additionalProperties: this.#convert(values, depth - 1) };
  }

  /** Any value may be null, which tells helm to drop the chart's default. */
  #convert(schemas: readonly unknown[], depth: number): JsonSchema {
    if (--this.#nodes < 0 || depth <= 0) return { ...OPEN, nullable: true };
    const parts = this.partsOf(schemas);
    const description = parts
      .map((each) => each.description)
      .find((each) => typeof each === "string");
    return { ...(description && { description }), ...this.#typed(parts, depth), nullable: true };
  }

  #typed(parts: readonly Fields[], depth: number): JsonSchema {
    const types = this.#typesOf(parts, 3) ?? [];
    if (types.toSorted().join() === "integer,string") return { "x-kubernetes-int-or-string": true };
    const [type] = types.includes("number") ? types.filter((each) => each !== "integer") : types;
    if (types.some((each) => each !== type && !(type === "number" && each === "integer")))
      return OPEN;
    if (type === "object") return this.object(parts, depth);
    const bounds = (getField(BOUNDS, type ?? "") ?? []).flatMap((keyword) => {
      // The server refuses every value if an integer's bound is no integer, or a very large one.
      const bound = parts.map((each) => each[keyword]).find(Number.isSafeInteger);
      return bound === undefined ? [] : [[keyword, bound]];
    });
    const limits = Object.fromEntries(bounds) as JsonSchema;
    if (type === "array") {
      const items = parts.filter((each) => !each.prefixItems).map((each) => each.items);
      return { type, ...limits, items: this.#convert(items, depth - 1) };
    }
    // An `enum` is left to helm, as the server would refuse null beside it.
    const isScalar =
      type === "string" || type === "integer" || type === "number" || type === "boolean";
    return isScalar ? { type, ...limits } : OPEN;
  }

  /** The types other than null that a value may have, if the schemas say. */
  #typesOf(parts: readonly Fields[], unionDepth: number): string[] | undefined {
    const stated = parts.flatMap((part) => {
      const own =
        part.type === undefined ? choicesOf(part)?.map(typeOf) : [part.type].flat().map(String);
      const unions =
        own || unionDepth === 0 ? [] : unionsOf(part).filter(({ length }) => length <= 8);
      const joined = unions
        .map((branches) =>
          branches.map((each) => this.#typesOf(this.partsOf([each]), unionDepth - 1)),
        )
        .filter((branches) => branches.every(Boolean))
        .map((branches) => branches.flat() as string[]);
      return own ? [own] : joined;
    });
    const lists = stated.map((types) => [...new Set(types)].filter((each) => each !== "null"));
    return lists.sort((a, b) => a.length - b.length)[0];
  }

  /** Nothing for a reference to another document. */
  #target(reference: string): unknown {
    if (!/^#(\/|$)/.test(reference)) return undefined;
    const steps = reference.split("/").slice(1);
    return steps.reduce((value: unknown, step) => {
      const key = unescape(step).replaceAll("~1", "/").replaceAll("~0", "~");
      return typeof value === "object" && value ? getField(value as Fields, key) : undefined;
    }, this.#document);
  }
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function unionsOf({ anyOf, oneOf }: Fields): unknown[][] {
  const isNull = (branch: unknown): boolean =>
    isObject(branch) && branch.type === "null" && !branch.$ref;
  return [anyOf, oneOf]
    .filter(Array.isArray)
    .map((branches) => branches.filter((each) => !isNull(each)));
}

function choicesOf(schema: Fields): unknown[] | undefined {
  return Array.isArray(schema.enum) ? schema.enum : "const" in schema ? [schema.const] : undefined;
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" || Number.isInteger(value) ? "integer" : typeof value;
}
