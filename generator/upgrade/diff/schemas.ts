import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { typeOfSchema } from "../../../runtime/schema/cel/types.js";
import { childPath } from "../../../runtime/schema/field-errors.js";
import { objectMetaSchema } from "../../../runtime/schema/meta-schemas.js";
import { deepEqual, type Fields, getField, isObject } from "../../../runtime/util/json.js";
import { combinatorKeywords, compareCombinators } from "./combinators.js";
import { compareNewDefault } from "./defaults.js";
import { type Finding, remedies, type Report } from "./finding.js";
import { compareRules } from "./rules.js";
import { compareValues, describe, missing, valueKeywords } from "./values.js";

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED = "x-kubernetes-embedded-resource";
const RULES = "x-kubernetes-validations";

/** A change to any other keyword is reported as breaking. */
const UNDERSTOOD = new Set([
  ...valueKeywords,
  ...combinatorKeywords,
  ..."title description example externalDocs type nullable default".split(" "),
  ..."properties required additionalProperties items".split(" "),
  ...["int-or-string", "list-type", "list-map-keys", "map-type"].map((s) => `x-kubernetes-${s}`),
  PRESERVE,
  EMBEDDED,
  RULES,
]);

/** What the server keeps of a field that is preserved but not declared. */
const ANYTHING: JsonSchema = { [PRESERVE]: true, nullable: true };

/** What every resource has, whether its schema says so or not. */
const FRAME: Readonly<Record<string, JsonSchema>> = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { type: "object" },
};

/** Where two schemas are, and what follows from the schemas above them. */
interface Place {
  readonly path: string;
  /** The fields that exist here without being declared. */
  readonly implicit?: Readonly<Record<string, JsonSchema>> | undefined;
  /** The list around the old value preserves unknown fields in its items. */
  readonly inOpenList?: boolean;
  /** A CEL rule further up can read the value. */
  readonly isRuled?: boolean;
  /** The new schemas further up. */
  readonly above?: readonly JsonSchema[];
}

/** What a new schema does to the objects of an old one. With no breaking finding, it keeps all that they hold. */
export function compareSchemas(old: JsonSchema, next: JsonSchema): Finding[] {
  return compare(old, next, { path: "", implicit: FRAME });
}

/** Whether a schema keeps fields that it does not declare. */
export function isOpen(schema: JsonSchema): boolean {
  return Boolean(schema[PRESERVE] || schema[EMBEDDED]) || "additionalProperties" in schema;
}

const typeOf = (schema: JsonSchema): string =>
  schema["x-kubernetes-int-or-string"] ? "int-or-string" : (schema.type ?? "any");

function compare(old: JsonSchema, next: JsonSchema, place: Place): Finding[] {
  const findings: Finding[] = [];
  const reportAt =
    (path: string): Report =>
    (effect, change, remedy) =>
      void findings.push({ effect, path, change, remedy });
  const report = reportAt(place.path);
  if (typeOf(old) !== typeOf(next)) {
    report("altered", describe("type", typeOf(old), typeOf(next)), remedies.newVersion);
    return findings;
  }

  const implicit = place.implicit ?? (old[EMBEDDED] ? FRAME : undefined);
  const preserves = old[PRESERVE] === true || place.inOpenList === true;
  const isRuled = place.isRuled === true || RULES in next;
  const isAbsent = (name: string): boolean =>
    old.type === "object" &&
    !(preserves || isOpen(old) || getField(implicit, name) || getField(old.properties, name)) &&
    getField(next.properties, name)?.default === undefined;

  compareStorage(old, next, report);
  compareMerging(old, next, report);
  compareValues(old, next, report);
  compareCombinators(old, next, isAbsent, report);
  compareRules(old, next, isAbsent, report);
  if (isRuled && old.type === "string" && typeOfSchema(old)?.name !== typeOfSchema(next)?.name)
    report("refused", "its format gives it another type in CEL rules", remedies.newVersion);
  for (const keyword of Object.keys({ ...old, ...next })) {
    const [was, is] = [old, next].map((schema) => (schema as Fields)[keyword]);
    if (!UNDERSTOOD.has(keyword) && !deepEqual(was, is))
      report("altered", describe(keyword, was, is), remedies.unknown);
  }

  const above = [...(place.above ?? []), next];
  const descend = (a: JsonSchema, b: JsonSchema, below: Place): void => {
    for (const finding of compare(a, b, { ...below, isRuled, above })) findings.push(finding);
  };
  if (old.items ?? next.items) {
    const path = `${place.path}[*]`;
    descend(old.items ?? ANYTHING, next.items ?? {}, { path, inOpenList: preserves });
  }

  const [oldRest, nextRest] = [old.additionalProperties, next.additionalProperties];
  const undeclared = isObject(oldRest) ? oldRest : preserves || oldRest ? ANYTHING : undefined;
  if (isObject(nextRest) && typeof oldRest !== "boolean") {
    if (undeclared) descend(undeclared, nextRest, { path: `${place.path}[*]` });
  } else if (oldRest !== nextRest) {
    const [was, is] = [oldRest, nextRest].map((rest) => (isObject(rest) ? typeOf(rest) : rest));
    report("altered", describe("additionalProperties", was, is), remedies.newVersion);
  }

  for (const name of Object.keys({ ...old.properties, ...next.properties })) {
    const path = childPath(place.path, name);
    const given = getField(implicit, name);
    const [was, is] = [old, next].map(({ properties }) => getField(properties, name) ?? given);
    const at = reportAt(path);
    if (!is) {
      at("altered", "the field is removed", "keep it and deprecate it; drop it in a new version");
    } else if (was) {
      const isMetadata = given === FRAME.metadata;
      descend(was, is, { path, implicit: isMetadata ? objectMetaSchema.properties : undefined });
    } else if (undeclared) {
      if (compare(undeclared, is, { path, isRuled }).some(({ effect }) => effect !== "warning"))
        at("altered", "the field now has a schema, where objects could hold anything", AS_NEW);
    } else if (is.default !== undefined) {
      compareNewDefault(name, is, above, at);
    }
  }
  for (const name of missing(next.required, old.required)) {
    // A field with a default is always there, and so are a resource's own.
    const isThere = getField(next.properties, name)?.default != null;
    if (isThere || (place.path === "" && getField(FRAME, name))) continue;
    reportAt(childPath(place.path, name))("refused", "the field is now required", OPTIONAL);
  }
  for (const name of missing(old.required, next.required)) {
    if (!getField(next.properties, name)) continue;
    reportAt(childPath(place.path, name))("warning", "the field is no longer required", ABSENT);
  }
  return findings;
}

const AS_NEW = "declare it in a new version, or check with --cluster that every object fits it";
const IN_CODE = "leave the schema's default as it was, and apply the new one in the controller";
const OPTIONAL = "keep it optional, and require it in a new version";
const ABSENT = "make sure that every client copes without it before anyone leaves it out";

/** Compares what decides which values are kept and filled in. */
function compareStorage(old: JsonSchema, next: JsonSchema, report: Report): void {
  if (!deepEqual(old.default, next.default))
    report("altered", describe("default", old.default, next.default), IN_CODE);
  if (old[PRESERVE] && !next[PRESERVE])
    report("altered", "unknown fields are no longer preserved", remedies.newVersion);
  if (old[EMBEDDED] !== next[EMBEDDED])
    report("altered", describe(EMBEDDED, old[EMBEDDED], next[EMBEDDED]), remedies.newVersion);
  if (old.nullable && !next.nullable)
    report("altered", "null is no longer allowed", remedies.newVersion);
  if (old.nullable || !next.nullable) return;
  if (next.default !== undefined)
    report("altered", "null is now kept, where it gave the default", remedies.newVersion);
  else if (next.enum && !next.enum.includes(null))
    report("refused", "null is now refused by the enum, where it was dropped", "add null to it");
  else report("warning", "null is now kept, where it was dropped", remedies.widened);
}

/** Compares what decides how server-side apply merges, and which lists may repeat an item. */
function compareMerging(old: JsonSchema, next: JsonSchema, report: Report): void {
  const mergingOf = (schema: JsonSchema): Fields => ({
    "list type": schema["x-kubernetes-list-type"] ?? "atomic",
    "map type": schema["x-kubernetes-map-type"] ?? "granular",
    keys: schema["x-kubernetes-list-map-keys"]?.toSorted(),
  });
  const [was, is] = [mergingOf(old), mergingOf(next)];
  const changed = Object.keys(was).find((key) => !deepEqual(was[key], is[key]));
  if (!changed) return;
  const what = describe(changed === "keys" ? "the list's key" : changed, was[changed], is[changed]);
  if (changed !== "map type" && is["list type"] !== "atomic")
    report("refused", `${what}: repeats are refused, and applies merge anew`, remedies.newVersion);
  else if (is[changed] === "atomic")
    report("clients", `${what}: an apply now replaces others' entries`, remedies.newVersion);
  else report("clients", `${what}: an apply now keeps entries it left out`, remedies.newVersion);
}
