import { stringifyJson } from "../../runtime/meta/encode.js";
import { nameRules } from "../../runtime/manifests/crd.js";
import type { CrdVersion } from "../../runtime/manifests/index.js";
import { deepEqual } from "../../runtime/util/json.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { columnsOf, selectableFieldsOf, subresourcesOf } from "./access.js";
import { type Marker, refuseMarker } from "./comment.js";
import { type Place, placeOf, refuse } from "./errors.js";
import { isOn, lastOf } from "./keywords.js";
import { metaSchemas } from "./meta-schemas.js";
import { notesOf, type TypeDeclaration } from "./notes.js";
import { asObject } from "./operators.js";
import type { TypeReader } from "./reader.js";
import { schemaOfKind } from "./schema.js";
import type { SourceObject } from "./source-type.js";
import { argumentsOf, flagOf, oneLine, textOf, unquote } from "./values.js";

/** One version of a kind, as one marked type declares it. */
export interface KindVersion {
  readonly group: string;
  readonly kind: string;
  /** Its `storage` is true only if it is marked so. */
  readonly version: CrdVersion;
  readonly markers: readonly Marker[];
  readonly place: Place;
}

/** Refuses a name that the server would. */
export function checkName(
  what: string,
  name: string,
  [pattern, rule]: readonly [RegExp, string],
  place: Place,
): string {
  return pattern.test(name)
    ? name
    : refuse(place, `the ${what} ${JSON.stringify(name)} is not valid; use ${rule}`);
}

/** Reads a type that is marked as a kind. */
export function readKind(declaration: TypeDeclaration, reader: TypeReader): KindVersion {
  const place = placeOf(declaration.name);
  const typeName = declaration.name.text;
  const { markers } = notesOf(declaration);
  const type = asObject(reader.declared(declaration), place);
  const [ownGroup, ownVersion] = literalOf(type, "apiVersion")?.split("/") ?? [];

  /** A name from its marker, else from the type's own literal field, else from `fallback`. */
  function name(what: "group" | "version" | "kind", literal?: string, fallback?: string): string {
    const marker = lastOf(markers, what);
    const marked = marker?.text ? textOf(marker) : undefined;
    if (marked && literal && marked !== literal) {
      refuseMarker(
        marker!,
        `${marked} disagrees with ${literal} in the fields of ${typeName}; change one of them`,
      );
    }
    const example = what === "group" ? "example.com" : "v1";
    const value =
      marked ??
      literal ??
      fallback ??
      refuse(place, `${typeName} has no ${what}; add @${what} ${example}`);
    const at = marker?.place ?? place;
    if (what === "group" && !value.includes(".")) {
      refuse(
        at,
        `the group ${value} needs a dot; use a domain that you own, such as ${value}.example.com`,
      );
    }
    return checkName(what, value, nameRules[what], at);
  }

  const inPath = /(?<=\/)v\d+((alpha|beta)\d+)?(?=(\/[^/]+|\.[^/]+)$)/g;
  const group = name("group", ownGroup);
  const kind = name("kind", literalOf(type, "kind"), typeName);
  const versionName = name("version", ownVersion, place.file.match(inPath)?.at(-1));
  const schema = frame(schemaOfKind(type, typeName, place), type, place);
  const subresources = subresourcesOf(markers, schema);
  const [additionalPrinterColumns, selectableFields] = [
    columnsOf(markers, schema),
    selectableFieldsOf(markers, schema),
  ];
  const served = lastOf(markers, "served");
  const version = {
    name: versionName,
    served: (!served || flagOf(served)) && !isOn(markers, "unservedversion"),
    storage: isOn(markers, "storageversion"),
    ...deprecationOf(markers),
    ...(subresources && { subresources }),
    ...(additionalPrinterColumns.length > 0 && { additionalPrinterColumns }),
    ...(selectableFields.length > 0 && { selectableFields }),
    schema: {
      openAPIV3Schema: subresources?.status ? withoutRequired(schema, ["status"]) : schema,
    },
  };
  return { group, kind, version, markers, place };
}

function literalOf({ fields }: SourceObject, name: string): string | undefined {
  const type = fields.get(name)?.type();
  return type?.form === "literal" ? String(type.value) : undefined;
}

function deprecationOf(markers: readonly Marker[]): Partial<CrdVersion> {
  const marker = lastOf(markers, "deprecatedversion") ?? lastOf(markers, "deprecated");
  if (!marker) return {};
  const isNamed = /^warning\s*=/.test(marker.text);
  const warning = oneLine(
    isNamed ? argumentsOf(marker, ["warning"]).named.warning! : unquote(marker.text),
  );
  if (Buffer.byteLength(warning) > 256)
    refuseMarker(marker, "has a warning of over 256 bytes; shorten it");
  return { deprecated: true, ...(warning && { deprecationWarning: warning }) };
}

/** Gives a kind's schema the `apiVersion`, `kind` and `metadata` that the server allows, declared or not. */
function frame(schema: JsonSchema, type: SourceObject, place: Place): JsonSchema {
  const forbidden = /^(default|nullable|embeddedResource|mapType|schemaless|m(in|ax)Properties)$/;
  const misplaced = type.notes?.markers.find(({ name }) => forbidden.test(name));
  if (misplaced)
    refuseMarker(misplaced, "cannot mark a whole kind; move it to a field, such as spec");

  const { apiVersion: _, kind: __, metadata = {}, ...rest } = schema.properties ?? {};
  const properties = {
    apiVersion: { type: "string" },
    kind: { type: "string" },
    metadata: rootMetadata(metadata, type.fields.get("metadata")?.place ?? place),
    ...rest,
  } as const;
  // A kind may be an alias of a type that is embedded or atomic as a field.
  const { "x-kubernetes-embedded-resource": ___, "x-kubernetes-map-type": ____, ...own } = schema;
  return withoutRequired({ ...own, properties }, ["apiVersion", "kind", "metadata"]);
}

/** The server has its own schema of metadata, to which a CRD can only add constraints on names. */
function rootMetadata(declared: JsonSchema, place: Place): JsonSchema {
  const properties: Record<string, JsonSchema> = {};
  const known = metaSchemas.get("ObjectMeta")!.properties!;
  const fail = (what: string): never =>
    refuse(
      place,
      `a CRD cannot have ${what}; only name and generateName can be constrained, so check the rest in a webhook`,
    );
  if (declared["x-kubernetes-validations"] || declared.default)
    fail("rules or a default on metadata");
  for (const [name, { description: _, ...schema }] of Object.entries(declared.properties ?? {})) {
    if (!Object.hasOwn(known, name)) fail(`its own field metadata.${name}`);
    if (schema.default !== undefined) fail(`a default for metadata.${name}`);
    const isPlain = deepEqual(schema, known[name]) || !CONSTRAINT.test(stringifyJson(schema));
    if (isPlain) continue;
    if (name !== "name" && name !== "generateName") fail(`constraints on metadata.${name}`);
    properties[name] = schema;
  }
  return { type: "object", ...(Object.keys(properties).length > 0 && { properties }) };
}

const CONSTRAINT =
  /"(pattern|enum|m(in|ax)[A-Zi]\w+|x-kubernetes-validations)":|"format":"(?!int|date-time)/;

function withoutRequired(schema: JsonSchema, names: readonly string[]): JsonSchema {
  const { required = [], ...rest } = schema;
  const kept = required.filter((name) => !names.includes(name));
  return kept.length > 0 ? { ...schema, required: kept } : rest;
}
