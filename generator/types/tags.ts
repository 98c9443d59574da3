import { stringifyJson } from "../../runtime/meta/encode.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { holdsBigint } from "../exact-values.js";

const limits = [
  "multipleOf",
  "minLength",
  "maxLength",
  "pattern",
  "minItems",
  "maxItems",
  "minProperties",
  "maxProperties",
] as const;

/** Most schemas have only these keywords, which need no tag. */
const structural = new Set([
  "type",
  "description",
  "properties",
  "required",
  "items",
  "additionalProperties",
]);

const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

/** Whether the server fills a field in. Schemas of Go types also list zero values as defaults. */
export function hasDefault({ default: value }: JsonSchema, custom: boolean): boolean {
  return custom ? value !== undefined : Boolean(value) && stringifyJson(value) !== "{}";
}

/** What a schema demands that its type cannot say, as doc tags, one a line. */
export function tagsOf(schema: JsonSchema, custom: boolean, tag = "@"): string {
  // Scalars have no comment of their own in which to give their limits.
  const inner = schema.items ?? schema.additionalProperties;
  const innerTags =
    typeof inner === "object"
      ? tagsOf(inner, custom, `${tag}${schema.items ? "items" : "values"}.`)
      : "";
  const hasAny =
    schema.type === "integer" || Object.keys(schema).some((key) => !structural.has(key));
  return hasAny ? ownTags(schema, custom, tag) + innerTags : innerTags;
}

function ownTags(schema: JsonSchema, custom: boolean, tag: string): string {
  let tags = "";
  const add = (name: string, value: string | number): void => {
    tags += `${tag}${name} ${value}\n`;
  };
  if (hasDefault(schema, custom)) add("default", stringifyJson(schema.default));
  if (holdsBigint(schema.enum)) add("enum", stringifyJson(schema.enum));
  if (schema.format) add("format", oneLine(schema.format));
  else if (schema.type === "integer" && !schema.enum) add("format", "integer");
  const { minimum, maximum } = schema;
  if (minimum !== undefined) add(schema.exclusiveMinimum ? "exclusiveMinimum" : "minimum", minimum);
  if (maximum !== undefined) add(schema.exclusiveMaximum ? "exclusiveMaximum" : "maximum", maximum);
  for (const name of limits) {
    const value = schema[name];
    if (value !== undefined) add(name, String(value).replaceAll("\n", "\\n"));
  }
  for (const [branches, count] of [
    [schema.oneOf, "exactly"],
    [schema.anyOf, "at least"],
  ] as const) {
    if (branches?.length && branches.every(({ required }) => required?.length)) {
      const choices = branches.map(({ required }) => required!.join(" and "));
      add("rule", oneLine(`Set ${count} one of: ${choices.join(", ")}.`));
    }
  }
  for (const { message, rule } of schema["x-kubernetes-validations"] ?? []) {
    add("rule", oneLine(String(message ?? rule)));
  }
  return tags;
}
