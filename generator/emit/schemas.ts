import { type Fields, setField } from "../../runtime/meta/json.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { homeFinder, metaDefinitions, referencesOf } from "../definitions.js";
import { type Definition, folderOf, type Module } from "../model.js";
import type { ModuleNames } from "../names/module.js";
import type { TypeLayout } from "../types/layout.js";
import { escapeInvisible, type ImportExtension, quote, specifier } from "./text.js";

/** Keywords that are only for readers. */
const prose = new Set([
  "description",
  "title",
  "example",
  "externalDocs",
  "x-kubernetes-group-version-kind",
]);

/** A schema without prose and with its keys in order, so that equal schemas are equal text. */
function stripped(schema: JsonSchema): JsonSchema {
  const result: Fields = {};
  for (const keyword of Object.keys(schema).sort()) {
    if (prose.has(keyword)) continue;
    let value = (schema as Fields)[keyword];
    if (keyword === "properties") value = mapValues(schema.properties!, stripped);
    else if (/^(all|any|one)Of$/.test(keyword)) value = (value as JsonSchema[]).map(stripped);
    else if (typeof value === "object") {
      const isSchema = /^(items|not|additionalProperties)$/.test(keyword);
      value = isSchema ? stripped(value as JsonSchema) : sorted(value);
    }
    setField(result, keyword, value);
  }
  return result;
}

function mapValues<T>(
  object: Readonly<Record<string, T>>,
  map: (value: T) => T,
): Record<string, T> {
  const result: Record<string, T> = {};
  for (const key of Object.keys(object).sort()) setField(result, key, map(object[key]!));
  return result;
}

function sorted(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value) ? value.map(sorted) : mapValues(value as Fields, sorted);
}

/** JSON with a line for each field down to `levels`, which keeps diffs readable and files small. */
function schemaJson(schema: JsonSchema, levels: number, indent: string): string {
  const { properties, ...rest } = schema;
  if (!properties || levels === 0) return JSON.stringify(schema);
  const head = JSON.stringify(rest).slice(0, -1);
  return `${head}${head === "{" ? "" : ","}"properties":${mapJson(properties, levels - 1, indent)}}`;
}

function mapJson(schemas: Record<string, JsonSchema>, levels: number, indent: string): string {
  const lines = Object.entries(schemas).map(
    ([name, schema]) =>
      `\n${indent}  ${JSON.stringify(name)}:${schemaJson(schema, levels, `${indent}  `)}`,
  );
  return `{${lines.join(",")}\n${indent}}`;
}

/** JSON as text to parse, which loads faster than a literal and costs the compiler nothing. */
const parsed = (json: string): string =>
  `JSON.parse(\`${escapeInvisible(json).replace(/[\\`]|\$\{/g, "\\$&")}\`)`;

/** An expression for some definitions, by name. */
export function emitDefinitions(definitions: Iterable<readonly [string, JsonSchema]>): string {
  const byName = mapValues(Object.fromEntries(definitions), stripped);
  return Object.keys(byName).length > 0 ? parsed(mapJson(byName, 1, "  ")) : "{}";
}

/** The definitions that each module's `schemas.ts` holds. The top-level `fake.ts` has those of metadata. */
export function placeDefinitions(
  modules: readonly Module[],
  definitions: ReadonlyMap<string, Definition>,
): Map<Module, Map<string, Definition>> {
  const homeOf = homeFinder(modules);
  const placed = new Map(modules.map((module) => [module, new Map<string, Definition>()]));
  const pending = modules.flatMap((module) =>
    module.resources
      .flatMap(({ schema, subresources }) => [schema.$ref, ...subresources.map(({ body }) => body)])
      .flatMap((name) => (name === undefined ? [] : [{ name, user: module }])),
  );
  for (const { name, user } of pending) {
    const home = homeOf(name) ?? user;
    if (metaDefinitions.has(name) || placed.get(home)!.has(name)) continue;
    const definition = definitions.get(name)!;
    placed.get(home)!.set(name, definition);
    for (const referred of referencesOf(definition)) pending.push({ name: referred, user: home });
  }
  return placed;
}

/** The source of a module's `schemas.ts`, which only the top-level `fake.ts` imports. */
export function emitSchemas(
  module: Module,
  names: ModuleNames,
  layout: TypeLayout,
  definitions: ReadonlyMap<string, Definition>,
  extension: ImportExtension,
): string {
  const seeds = module.resources
    .filter(({ verbs }) => verbs.includes("get"))
    .map((resource) => layout.declarations.get(layout.types.get(resource)!.shape!)!.name);
  const entries = names.resources.map(({ resource, descriptor }) => {
    const { custom, singular, listKind, shortNames, categories, storage } = resource;
    const { deprecationWarning, scale, selectableFields, schema } = resource;
    const facts = {
      custom,
      singular,
      listKind,
      shortNames,
      categories,
      storage,
      deprecationWarning,
      scale,
      selectableFields,
    };
    const fields = Object.entries(facts)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key}: ${escapeInvisible(JSON.stringify(sorted(value)))},`);
    const source = schema.$ref
      ? `{ $ref: ${quote(schema.$ref)} }`
      : parsed(schemaJson(stripped(schema), 2, "      "));
    return `{\nresource: api.${descriptor},\n${fields.join("\n")}\nschema: ${source},\n},`;
  });
  return `import type { Schemas } from "kubeloom";
import * as api from ${quote(specifier(folderOf(module), `${folderOf(module)}/index`, extension))};

/** The kinds of \`${apiVersionOf(module)}\` that a fake can hold. */
export type Kinds = ${[...new Set(seeds)].map((name) => `api.${name}`).join(" | ") || "never"};

/** What a fake needs to serve \`${apiVersionOf(module)}\`. */
export const schemas: Schemas = {
resources: [${entries.join("\n")}],
definitions: ${emitDefinitions(definitions)},
};
`;
}
