import { limits } from "../../runtime/meta/reading/limits.js";
import { setField } from "../../runtime/util/json.js";
import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { type Marker, refuseMarker } from "./comment.js";
import { applyDefault } from "./defaults.js";
import { discriminatedSchema } from "./discriminated.js";
import { type Place, refuse } from "./errors.js";
import { applyKeywords, isOn, lastOf } from "./keywords.js";
import { applyListType, requireListKeys } from "./lists.js";
import { mergeNotes } from "./notes.js";
import { applyRules, keptRule } from "./rules.js";
import {
  annotate,
  type Field,
  isNullish,
  membersOf,
  type SourceObject,
  type SourceType,
} from "./source-type.js";
import type { Site } from "./site.js";
import { preferUnionRules } from "./union-rules.js";
import { scalarSchema, sharedNotes } from "./unions.js";
import { choiceOf, flagOf } from "./values.js";
import { isKindMarker } from "./vocabulary.js";

/** More than fit in the 3 MiB that the server takes. Shared types multiply, so a small file can get there. */
const MOST_SCHEMAS = 150_000;

/** Each level of fields takes two levels of YAML, and the CRD's frame takes a few. */
const MOST_LEVELS = limits.depth / 2 - 8;

const OPEN: JsonSchema = { "x-kubernetes-preserve-unknown-fields": true };

/** The structural schema of a kind. */
export function schemaOfKind(kind: SourceObject, name: string, place: Place): JsonSchema {
  const budget = { schemas: MOST_SCHEMAS };
  const schema = schemaOf(kind, { path: name, place, depth: 0, hasOldValue: true, budget });
  preferUnionRules(schema);
  return schema;
}

function schemaOf(type: SourceType, site: Site): JsonSchema {
  checkSize(site);
  const members = membersOf({ ...type, notes: undefined });
  const present = members.filter((member) => !isNullish(member));
  // A fault in a union lies where the union is written, which may be an alias.
  const written = {
    ...site,
    place: (type.form === "union" && present.length > 1 && type.place) || site.place,
  };
  const notes = mergeNotes(sharedNotes(present, written), type.notes);
  const all = notes.markers.filter(({ name }) => !isKindMarker(name));
  const markers = all.filter(({ within }) => within.length === 0);
  const inner = all.filter(({ within }) => within.length > 0);

  const description = describe(notes.description, markers);
  const schema: JsonSchema = {
    ...(description && { description }),
    ...(isOn(markers, "schemaless") ? OPEN : structureOf(present, markers, inner, written)),
    ...(members.some(({ form }) => form === "null") && { nullable: true }),
  };
  for (const marker of inner) {
    if (marker.within[0] === "items" ? schema.items : schema.additionalProperties) continue;
    const wanted = marker.within[0] === "items" ? "an array" : "a Record with typed values";
    refuseMarker(marker, `is for the ${marker.within[0]} of ${wanted}, which ${site.path} is not`);
  }
  applyKeywords(schema, markers, site);
  if (schema.nullable && schema.enum) {
    // The server's `enum` refuses null even where it lists null, but `allOf` is not applied to null.
    schema.allOf = [{ enum: schema.enum }];
    delete schema.enum;
  }
  applyListType(schema, markers, site);
  requireListKeys(schema);
  applyRules(schema, markers, site);
  applyDefault(schema, markers);
  return schema;
}

function structureOf(
  members: SourceType[],
  markers: Marker[],
  inner: Marker[],
  site: Site,
): JsonSchema {
  const [first] = members;
  if (!first) refuse(site.place, `${site.path} can hold no value; give it a type or remove it`);
  const forms = new Set<string>(members.map(({ form }) => form));
  const isJson = ["string", "number", "boolean", "array", "object"].every((form) =>
    forms.has(form),
  );
  if (forms.has("unknown") || isJson) return OPEN;
  if (members.length > 1 && !members.every((member) => isSame(member, first))) {
    if (forms.size > 1 || !forms.has("object")) return scalarSchema(members, site);
    const distinct = members.filter((a, index) => members.findIndex((b) => isSame(a, b)) === index);
    // The markers that all members have are the union's, and may name the fields of any.
    const alone = ({ notes, ...member }: SourceType): SourceType => ({
      ...member,
      notes: { markers: notes?.markers.filter((each) => !markers.includes(each)) ?? [] },
    });
    const schemas = distinct.map((member) => schemaOf(alone(member), site));
    return discriminatedSchema(schemas, site);
  }

  const below = (type: SourceType, step: string): SourceType =>
    annotate(type, {
      markers: inner
        .filter(({ within }) => within[0] === step)
        .map((marker) => ({ ...marker, within: marker.within.slice(1) })),
    });
  if (first.form === "array") {
    const listType = lastOf(markers, "listType");
    const isKeyed = listType
      ? choiceOf(listType, ["atomic", "set", "map"]) === "map"
      : lastOf(markers, "listMapKey") !== undefined ||
        first.keywords?.["x-kubernetes-list-type"] === "map";
    const at = { ...enter(site, "[]"), hasOldValue: site.hasOldValue && isKeyed };
    return { type: "array", items: schemaOf(below(first.items(), "items"), at), ...first.keywords };
  }
  if (first.form !== "object") return scalarSchema(members, site);
  const values = first.values && below(first.values(), "values");
  return {
    type: "object",
    ...fieldsOf(first, site),
    ...restOf(first, values, site),
    ...first.keywords,
  };
}

/** Whether two members of a union are the same list or object type. */
function isSame(a: SourceType, b: SourceType): boolean {
  if (a.form === "array" && b.form === "array") return a.items === b.items;
  return a.form === "object" && b.form === "object" && a.fields === b.fields;
}

function fieldsOf({ fields }: SourceObject, site: Site): JsonSchema {
  const properties: Record<string, JsonSchema> = {};
  const required: string[] = [];
  const rules: ValidationRule[] = [];
  for (const [name, field] of fields) {
    const type = typeOfField(field);
    const members = membersOf(type);
    if (field.optional && members.every(({ form }) => form === "undefined")) continue;
    const at = enter(site, `.${name}`, field.place);
    const schema = schemaOf(type, at);
    setField(properties, name, schema);

    const marker = type.notes?.markers.findLast(
      ({ name, within }) => (name === "optional" || name === "required") && within.length === 0,
    );
    const isOptional = marker
      ? flagOf(marker) === (marker.name === "optional")
      : field.optional || members.some(({ form }) => form === "undefined");
    // The server checks a parent's default before it fills in this one, so `required` would refuse `{}`.
    if (!isOptional && schema.default === undefined) required.push(name);
    if (isOptional && isOn(type.notes?.markers ?? [], "immutable")) rules.push(...keptRule(name));
  }
  return {
    ...(required.length > 0 && { required }),
    ...(Object.keys(properties).length > 0 && { properties }),
    ...(rules.length > 0 && { "x-kubernetes-validations": rules }),
  };
}

function typeOfField({ type, notes }: Field): SourceType {
  // The type of a schemaless field is never read, so it may be anything.
  return annotate(isOn(notes?.markers ?? [], "schemaless") ? { form: "unknown" } : type(), notes);
}

function restOf({ fields }: SourceObject, values: SourceType | undefined, site: Site): JsonSchema {
  if (!values || membersOf(values).length === 0) return {};
  const schema = schemaOf(values, enter(site, "[*]"));
  const { description: _, nullable: __, ...demands } = schema;
  if (Object.keys(demands).every((keyword) => keyword in OPEN)) return OPEN;
  if (fields.size > 0 || site.depth === 0) {
    refuse(
      site.place,
      `${site.path} has both named fields and typed values under any key, which a CRD cannot express; move the index signature to a field of its own, or make its values unknown`,
    );
  }
  return { additionalProperties: schema };
}

function describe(prose: string | undefined, markers: readonly Marker[]): string {
  const deprecated = lastOf(markers, "deprecated");
  const notice = deprecated && (deprecated.text ? `Deprecated: ${deprecated.text}` : "Deprecated.");
  return [prose, notice].filter(Boolean).join("\n\n");
}

function enter(parent: Site, step: string, place = parent.place): Site {
  return { ...parent, parent, path: parent.path + step, place, depth: parent.depth + 1 };
}

function checkSize(site: Site): void {
  if (--site.budget.schemas < 0) {
    refuse(
      site.place,
      `the kind has over ${MOST_SCHEMAS} fields, too many for a CRD; mark a large part @schemaless`,
    );
  }
  if (site.depth <= MOST_LEVELS) return;
  const trail: Site[] = [];
  for (let at: Site | undefined = site; at; at = at.parent) trail.unshift(at);
  // The field that closes a cycle is the last new one before the trail repeats.
  const closing = trail.findLast(
    (at, index) => trail.findIndex(({ place }) => isSameLine(place, at.place)) === index,
  )!;
  const problem =
    closing === site
      ? `fields are nested over ${MOST_LEVELS} levels deep`
      : `${closing.path} is recursive, which a CRD cannot express`;
  refuse(
    closing.place,
    `${problem}; mark the field @schemaless, or use a flat list whose items refer to each other by name`,
  );
}

const isSameLine = (a: Place, b: Place): boolean => a.file === b.file && a.line === b.line;
