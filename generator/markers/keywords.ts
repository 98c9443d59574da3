import { RE2JS, RE2JSException } from "re2js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { type Marker, QUOTED, refuseMarker } from "./comment.js";
import type { Site } from "./site.js";
import { intOrString } from "./unions.js";
import {
  choiceOf,
  countOf,
  flagOf,
  numberOf,
  oneLine,
  parseLiteral,
  textOf,
  unquote,
  wordsOf,
} from "./values.js";
import type { MarkerName } from "./vocabulary.js";

/** The marker of a name that counts: a field's comes after its type's. */
export function lastOf(markers: readonly Marker[], name: MarkerName): Marker | undefined {
  return markers.findLast((marker) => marker.name === name && marker.within.length === 0);
}

/** Whether a flag is given and is not `false`. */
export function isOn(markers: readonly Marker[], name: MarkerName): boolean {
  const marker = lastOf(markers, name);
  return marker !== undefined && flagOf(marker);
}

/** What a schema holds, as one word. */
export function typeOf(schema: JsonSchema): string {
  return schema.type ?? (schema["x-kubernetes-int-or-string"] ? "int-or-string" : "unknown");
}

/** Whether a schema holds numbers, strings or booleans. */
export function isScalar(schema: JsonSchema): boolean {
  return !["object", "array", "unknown"].includes(typeOf(schema));
}

/** The formats that the server checks. It accepts any other, and ignores it. */
const STRING_FORMATS =
  `date-time date duration byte password uri email hostname ipv4 ipv6 cidr mac uuid
  uuid3 uuid4 uuid5 k8s-short-name k8s-long-name bsonobjectid isbn isbn10 isbn13 creditcard ssn hexcolor
  rgbcolor datetime`.split(/\s+/);

const NUMBERS = ["number", "integer", "int-or-string"];
const STRINGS = ["string", "int-or-string"];

/** The types that a marker is for, and what it does. */
type Keyword = [
  types: readonly string[] | "any",
  apply: (schema: JsonSchema, marker: Marker) => void,
];

const count = (types: string[]): Keyword => [
  types,
  (schema, marker) => (schema[marker.name as "minLength"] = countOf(marker)),
];

const bound = (name: "minimum" | "maximum", exclusive: `exclusiveM${"in" | "ax"}imum`): Keyword => [
  NUMBERS,
  (schema, marker) => {
    const isFlag = marker.name === exclusive && /^(true|false|)$/.test(marker.text);
    if (!isFlag) schema[name] = numberOf(marker);
    if (marker.name === exclusive && (!isFlag || flagOf(marker))) schema[exclusive] = true;
    else if (isFlag) delete schema[exclusive];
  },
];

const flag = (types: Keyword[0], keyword: keyof JsonSchema): Keyword => [
  types,
  (schema, marker) => {
    if (flagOf(marker)) Object.assign(schema, { [keyword]: true });
    else delete schema[keyword];
  },
];

/** In the order in which they apply: what settles the type comes first. */
const KEYWORDS: Partial<Record<MarkerName, Keyword>> = {
  type: ["any", setType],
  integer: [NUMBERS, (schema, marker) => flagOf(marker) && makeInteger(schema)],
  intOrString: [["int-or-string", "unknown", "string", ...NUMBERS], setIntOrString],
  format: [[...NUMBERS, "string"], setFormat],
  nullable: flag("any", "nullable"),
  title: ["any", (schema, marker) => (schema.title = oneLine(textOf(marker)))],
  enum: [[...NUMBERS, "string", "boolean"], setEnum],
  minimum: bound("minimum", "exclusiveMinimum"),
  maximum: bound("maximum", "exclusiveMaximum"),
  exclusiveMinimum: bound("minimum", "exclusiveMinimum"),
  exclusiveMaximum: bound("maximum", "exclusiveMaximum"),
  multipleOf: [NUMBERS, setMultipleOf],
  minLength: count(STRINGS),
  maxLength: count(STRINGS),
  pattern: [STRINGS, (schema, marker) => (schema.pattern = patternOf(marker))],
  minItems: count(["array"]),
  maxItems: count(["array"]),
  minProperties: count(["object"]),
  maxProperties: count(["object"]),
  preserveUnknownFields: flag(
    ["object", "array", "unknown"],
    "x-kubernetes-preserve-unknown-fields",
  ),
  embeddedResource: [["object", "unknown"], setEmbedded],
  mapType: [
    ["object"],
    (schema, marker) =>
      (schema["x-kubernetes-map-type"] = choiceOf(marker, ["granular", "atomic"])),
  ],
};

/** Writes the markers that are plain keywords into a schema, refusing what the server would. */
export function applyKeywords(schema: JsonSchema, markers: readonly Marker[], site: Site): void {
  if (markers.length === 0) return;
  for (const [name, [types, apply]] of Object.entries(KEYWORDS)) {
    const marker = lastOf(markers, name as MarkerName);
    if (!marker) continue;
    if (types !== "any") expectType(schema, marker, types, site);
    apply(schema, marker);
  }
  checkRanges(schema, markers);
}

/** Refuses a marker on a type that it says nothing about. */
export function expectType(
  schema: JsonSchema,
  marker: Marker,
  types: readonly string[],
  site: Site,
): void {
  if (types.includes(typeOf(schema))) return;
  const { items, additionalProperties: values } = schema;
  const inner = items ?? (typeof values === "object" ? values : undefined);
  const remedy =
    inner && types.includes(typeOf(inner))
      ? `write @${items ? "items" : "values"}:${marker.name} to mark what it holds`
      : "remove the marker or change the type";
  refuseMarker(
    marker,
    `is for ${types[0]} fields, but ${site.path} is of type ${typeOf(schema)}; ${remedy}`,
  );
}

function makeInteger(schema: JsonSchema): void {
  if (schema.type) schema.type = "integer";
}

function setType(schema: JsonSchema, marker: Marker): void {
  const types = ["integer", "number", "string", "boolean", "object", "array"] as const;
  const type = choiceOf(marker, types, textOf(marker).replace(/^\{(.*)\}$/, "$1"));
  const actual = typeOf(schema);
  if (type === "integer" && NUMBERS.includes(actual)) makeInteger(schema);
  else if (actual === "unknown" && type === "object") schema.type = type;
  else if (type !== actual && !(type === "number" && actual === "integer")) {
    refuseMarker(marker, `${type} disagrees with the field's type, ${actual}; change one of them`);
  }
}

function setIntOrString(schema: JsonSchema, marker: Marker): void {
  if (!flagOf(marker)) return;
  delete schema.type;
  delete schema["x-kubernetes-preserve-unknown-fields"];
  Object.assign(schema, intOrString());
}

function setFormat(schema: JsonSchema, marker: Marker): void {
  const numeric = ["int32", "int64", "integer", "float", "double"];
  if (schema.type === undefined) {
    // One side of a union brought it, and the server would hold the other side to it too.
    if (textOf(marker).startsWith("int")) return;
    refuseMarker(marker, "would apply to the integers of this union too; use @pattern");
  }
  const format = choiceOf(marker, schema.type === "string" ? STRING_FORMATS : numeric);
  if (format.startsWith("int")) makeInteger(schema);
  if (format !== "integer") schema.format = format;
}

function setEnum(schema: JsonSchema, marker: Marker): void {
  const values = wordsOf(marker).map((word) => {
    const value = schema.type === "string" ? word : (parseLiteral(word) ?? word);
    const type = typeof value === "bigint" ? "number" : typeof value;
    const fits = schema.type ? type === schema.type.replace("integer", "number") : true;
    return fits
      ? value
      : refuseMarker(marker, `has ${word}, which is no ${schema.type}; remove it`);
  });
  schema.enum = [...new Set(values)];
}

function setMultipleOf(schema: JsonSchema, marker: Marker): void {
  schema.multipleOf = numberOf(marker);
  if (schema.multipleOf <= 0) refuseMarker(marker, "takes a number above 0");
}

function setEmbedded(schema: JsonSchema, marker: Marker): void {
  if (!flagOf(marker)) return;
  if (schema.additionalProperties)
    refuseMarker(marker, "cannot mark a map; use an interface or JsonObject");
  Object.assign(schema, { type: "object", "x-kubernetes-embedded-resource": true });
  if (!schema.properties) schema["x-kubernetes-preserve-unknown-fields"] = true;
}

function patternOf(marker: Marker): string {
  const isQuoted =
    new RegExp(`^(?:${QUOTED})$`).test(marker.text) && unquote(marker.text) !== marker.text;
  if (!isQuoted && marker.text.includes("\n")) {
    refuseMarker(
      marker,
      "runs over several lines; put the description before the markers, or the pattern in backticks",
    );
  }
  // A slash before `^` could never match, so that is a JavaScript literal.
  const [, literal, flags] = /^\/(\^.*)\/([imsu]*)$/.exec(marker.text) ?? [];
  const pattern = literal
    ? flags!.replace("u", "").replace(/.+/, "(?$&)") + literal
    : textOf(marker);
  try {
    RE2JS.compile(pattern);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    refuseMarker(
      marker,
      `is not valid for the server (${error.message}); use RE2 syntax, which has no lookaround or backreferences`,
    );
  }
  return pattern;
}

function checkRanges(schema: JsonSchema, markers: readonly Marker[]): void {
  for (const [exclusive, name] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    const marker = lastOf(markers, exclusive);
    if (marker && schema[exclusive] && schema[name] === undefined) {
      refuseMarker(marker, `has no bound; give it a number, or add @${name}`);
    }
  }
  for (const ending of ["imum", "Length", "Items", "Properties"] as const) {
    const [low, high] = [`min${ending}`, `max${ending}`] as const;
    const [least = -Infinity, most = Infinity] = [schema[low], schema[high]];
    const isOpen = ending === "imum" && (schema.exclusiveMinimum || schema.exclusiveMaximum);
    if (least < most || (least === most && !isOpen)) continue;
    const marker = markers.findLast(({ name }) => name.endsWith(ending))!;
    refuseMarker(marker, `leaves no value between ${least} and ${most}; correct one of the bounds`);
  }
  // The server converts an integer's bounds to integers, and refuses every value if it cannot.
  for (const name of ["minimum", "maximum", "multipleOf"] as const) {
    const value = schema[name];
    const largest = schema.format === "int32" ? 2 ** 31 : 2 ** 63;
    if (value === undefined || schema.type !== "integer") continue;
    if (Number.isInteger(value) && value >= -largest && value < largest) continue;
    const marker = markers.findLast((each) => each.name.toLowerCase().endsWith(name.toLowerCase()));
    refuseMarker(
      marker ?? markers[0]!,
      `is ${value}, which is no ${schema.format ?? "integer"}; correct it`,
    );
  }
}
