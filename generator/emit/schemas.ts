import { stringifyJson } from "../../runtime/meta/encode.js";
import type { Fields } from "../../runtime/util/json.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import type { JsonSchema, ResourceSchema } from "../../runtime/meta/schema.js";
import { sorted } from "../../runtime/schema/json.js";
import { homeFinder, objectMeta, referencesOf } from "../definitions.js";
import { holdsBigint } from "../exact-values.js";
import { type Definition, folderOf, type Module } from "../model.js";
import type { ModuleNames } from "../names/module.js";
import type { TypeLayout } from "../types/layout.js";
import { escapeInvisible, type ImportExtension, quote, specifier } from "./text.js";

/** Keywords that no server acts on or shows. */
const unused = new Set(["title", "example", "externalDocs", "x-kubernetes-group-version-kind"]);

/** How much description a custom kind keeps, for `kubectl explain`. One that embeds a pod has megabytes. */
const MAX_DESCRIBED_LENGTH = 32 * 2 ** 10;

/** Keywords that hold a schema or a list of them. */
const subschemas = new Set(["items", "additionalProperties", "not", "allOf", "anyOf", "oneOf"]);

/** What a `ResourceSchema` says besides its resource, its columns and its schema. */
const facts =
  "custom singular listKind shortNames categories storage deprecationWarning scale selectableFields".split(
    " ",
  ) as Exclude<keyof ResourceSchema, "resource">[];

/** JSON with its keys in order, so that equal values are equal text. */
const sortedJson = (value: unknown): string => stringifyJson(sorted(value));

/** How many levels of a schema keep their descriptions: as many as fit, from the top. */
function describedLevels(schema: JsonSchema): number {
  let [count, room] = [0, MAX_DESCRIBED_LENGTH];
  for (let level = [schema]; level.length > 0; count++) {
    for (const { description } of level) room -= description?.length ?? 0;
    if (room < 0) break;
    level = level
      .flatMap((each) => [
        ...Object.values(each.properties ?? {}),
        each.items,
        each.additionalProperties,
      ])
      .filter((each) => typeof each === "object");
  }
  return count;
}

/** Fields down to `levels` get a line each, which keeps diffs readable. Those down to `described` keep their descriptions. */
function schemaJson(schema: JsonSchema, described: number, levels = 0, indent = ""): string {
  const below = (each: JsonSchema): string => schemaJson(each, described - 1);
  let text = "";
  for (const keyword of Object.keys(schema).sort()) {
    if (keyword === "properties" || unused.has(keyword)) continue;
    if (keyword === "description" && described <= 0) continue;
    const value = (schema as Fields)[keyword];
    text += `${text && ","}${JSON.stringify(keyword)}:`;
    if (typeof value !== "object" || !subschemas.has(keyword)) text += sortedJson(value);
    else if (Array.isArray(value)) text += `[${value.map(below).join(",")}]`;
    else text += below(value as JsonSchema);
  }
  if (schema.properties)
    text += `${text && ","}"properties":${mapJson(schema.properties, described - 1, levels, indent)}`;
  return `{${text}}`;
}

function mapJson(
  schemas: Record<string, JsonSchema>,
  described: number,
  levels: number,
  indent: string,
): string {
  const inner = `${indent}  `;
  const [before, after] = levels > 0 ? [`\n${inner}`, `\n${indent}`] : ["", ""];
  const entries = Object.keys(schemas)
    .sort()
    .map(
      (name) =>
        `${before}${JSON.stringify(name)}:${schemaJson(schemas[name]!, described, levels - 1, inner)}`,
    );
  return `{${entries.join(",")}${after}}`;
}

/** JSON as text to parse, which loads faster than a literal and costs the compiler nothing. */
function parsed(json: string, isExact: boolean): string {
  const text = `\`${escapeInvisible(json).replace(/[\\`]|\$\{/g, "\\$&")}\``;
  return isExact ? `decodeJson(${text}) as never` : `JSON.parse(${text})`;
}

/** The definitions that each module's `schemas.ts` holds. The runtime has that of metadata. */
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
    if (name === objectMeta || placed.get(home)!.has(name)) continue;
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
  const isExact = holdsBigint([
    module.resources.map(({ schema }) => schema),
    [...definitions.values()],
  ]);
  const entries = names.resources.map(({ resource, descriptor }) => {
    const { schema } = resource;
    const fields = facts
      .filter((key) => resource[key] !== undefined)
      .map((key) => `${key}: ${escapeInvisible(sortedJson(resource[key]))},`);
    const columns = resource.printerColumns?.map((column) => `\n        ${sortedJson(column)}`);
    if (columns) fields.push(`printerColumns: ${parsed(`[${columns.join(",")}\n      ]`, false)},`);
    const source = schema.$ref
      ? `{ $ref: ${quote(schema.$ref)} }`
      : parsed(schemaJson(schema, describedLevels(schema), 2, "      "), isExact);
    return `{\nresource: api.${descriptor},\n${fields.join("\n")}\nschema: ${source},\n},`;
  });
  return `import ${isExact ? "{ decodeJson, type Schemas }" : "type { Schemas }"} from "kubeloom";
import * as api from ${quote(specifier(folderOf(module), `${folderOf(module)}/index`, extension))};

/** The kinds of \`${apiVersionOf(module)}\` that a fake can hold. */
export type Kinds = ${[...new Set(seeds)].map((name) => `api.${name}`).join(" | ") || "never"};

/** What a fake needs to serve \`${apiVersionOf(module)}\`. */
export const schemas: Schemas = {
resources: [${entries.join("\n")}],
definitions: ${definitions.size > 0 ? parsed(mapJson(Object.fromEntries(definitions), 0, 2, "  "), isExact) : "{}"},
};
`;
}
