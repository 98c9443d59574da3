import type { Fields } from "../../runtime/util/json.js";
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

/** Keywords that hold a schema or a list of them. */
const subschemas = new Set(["items", "additionalProperties", "not", "allOf", "anyOf", "oneOf"]);

/** JSON with its keys in order, so that equal values are equal text. */
function sortedJson(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${sortedJson((value as Fields)[key])}`).join(",")}}`;
}

/** A schema without prose. Fields down to `levels` get a line each, which keeps diffs readable. */
function schemaJson(schema: JsonSchema, levels = 0, indent = ""): string {
  let text = "";
  for (const keyword of Object.keys(schema).sort()) {
    if (keyword === "properties" || prose.has(keyword)) continue;
    const value = (schema as Fields)[keyword];
    text += `${text && ","}${JSON.stringify(keyword)}:`;
    if (typeof value !== "object" || !subschemas.has(keyword)) text += sortedJson(value);
    else if (Array.isArray(value)) text += `[${value.map((each) => schemaJson(each)).join(",")}]`;
    else text += schemaJson(value as JsonSchema);
  }
  if (schema.properties)
    text += `${text && ","}"properties":${mapJson(schema.properties, levels, indent)}`;
  return `{${text}}`;
}

function mapJson(schemas: Record<string, JsonSchema>, levels: number, indent: string): string {
  const inner = `${indent}  `;
  const [before, after] = levels > 0 ? [`\n${inner}`, `\n${indent}`] : ["", ""];
  const entries = Object.keys(schemas)
    .sort()
    .map(
      (name) => `${before}${JSON.stringify(name)}:${schemaJson(schemas[name]!, levels - 1, inner)}`,
    );
  return `{${entries.join(",")}${after}}`;
}

/** JSON as text to parse, which loads faster than a literal and costs the compiler nothing. */
const parsed = (json: string): string =>
  `JSON.parse(\`${escapeInvisible(json).replace(/[\\`]|\$\{/g, "\\$&")}\`)`;

/** An expression for some definitions, by name. */
export function emitDefinitions(definitions: Iterable<readonly [string, JsonSchema]>): string {
  const byName = Object.fromEntries(definitions);
  return Object.keys(byName).length > 0 ? parsed(mapJson(byName, 2, "  ")) : "{}";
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
    .map((resource) => layout.declarations.get(layout.types.get(resource)!.struct!)!.name);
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
      .map(([key, value]) => `${key}: ${escapeInvisible(sortedJson(value))},`);
    const source = schema.$ref
      ? `{ $ref: ${quote(schema.$ref)} }`
      : parsed(schemaJson(schema, 2, "      "));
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
