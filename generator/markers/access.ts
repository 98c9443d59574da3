import type { CrdVersion } from "../../runtime/manifests/index.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { type Marker, QUOTED, refuseMarker } from "./comment.js";
import { typeOf } from "./keywords.js";
import { metaSchemas } from "./meta-schemas.js";
import { parsePath, schemaAt } from "./paths.js";
import { argumentsOf, choiceOf, oneLine, unquote, wordsOf } from "./values.js";

// The markers that reach into a kind's objects by path: subresources, printer columns and field selectors.

/** A column of `kubectl get`. */
interface Column {
  name: string;
  type: string;
  jsonPath: string;
  description?: string;
  format?: string;
  priority?: number;
}

const COLUMN_TYPES = ["string", "integer", "number", "boolean", "date"];
const COLUMN_FORMATS = [
  "int32",
  "int64",
  "float",
  "double",
  "byte",
  "date",
  "date-time",
  "password",
];
const MOST_SELECTABLE_FIELDS = 8;

const withDot = (path: string): string =>
  path.startsWith(".") ? path : `.${path.replace(/^\$\./, "")}`;

/** The `status` and `scale` subresources, if the kind has any. */
export function subresourcesOf(
  markers: readonly Marker[],
  schema: JsonSchema,
): CrdVersion["subresources"] {
  const found: NonNullable<CrdVersion["subresources"]> = {};
  for (const marker of markers.filter(({ name }) => name === "subresource")) {
    const { lead, named } = argumentsOf(marker, ["specpath", "statuspath", "selectorpath"], {
      specReplicasPath: "specpath",
      statusReplicasPath: "statuspath",
      labelSelectorPath: "selectorpath",
    });
    const names = wordsOf(marker, lead).map((word) => choiceOf(marker, ["status", "scale"], word));
    if (names.includes("status")) {
      if (!schema.properties?.status && !schema["x-kubernetes-preserve-unknown-fields"]) {
        refuseMarker(marker, "status needs a field named status; add it to the kind");
      }
      found.status = {};
    }
    if (!names.includes("scale")) {
      if (Object.keys(named).length > 0)
        refuseMarker(marker, "status takes no paths; give them to @subresource scale");
      continue;
    }
    const path = (given: string, type: string, ...tops: string[]): string => {
      if (!tops.some((top) => withDot(given).startsWith(`.${top}.`))) {
        refuseMarker(
          marker,
          `scale cannot use ${given}; choose a field below .${tops.join(" or .")}`,
        );
      }
      return plainPath(marker, given, schema, [type], true);
    };
    const { specpath = ".spec.replicas", statuspath = ".status.replicas", selectorpath } = named;
    found.scale = {
      specReplicasPath: path(specpath, "integer", "spec"),
      statusReplicasPath: path(statuspath, "integer", "status"),
      ...(selectorpath && { labelSelectorPath: path(selectorpath, "string", "spec", "status") }),
    };
  }
  return found.status || found.scale ? found : undefined;
}

/** The fields that field selectors take. */
export function selectableFieldsOf(
  markers: readonly Marker[],
  schema: JsonSchema,
): { jsonPath: string }[] {
  const paths = new Set<string>();
  for (const marker of markers.filter(({ name }) => name === "selectablefield")) {
    const { lead, named } = argumentsOf(marker, ["jsonPath"], { path: "jsonPath" });
    for (const path of wordsOf(marker, named.jsonPath ?? lead)) {
      if (/^\.?metadata\b/.test(path)) {
        refuseMarker(
          marker,
          "cannot name metadata; remove it, since name and namespace are always selectable",
        );
      }
      paths.add(plainPath(marker, path, schema, ["string", "integer", "boolean"], false));
    }
    if (paths.size > MOST_SELECTABLE_FIELDS) {
      refuseMarker(
        marker,
        `goes past the server's limit of ${MOST_SELECTABLE_FIELDS} fields; remove one`,
      );
    }
  }
  return [...paths].map((jsonPath) => ({ jsonPath }));
}

/** A path of field names that leads to one of some types. */
function plainPath(
  marker: Marker,
  given: string,
  root: JsonSchema,
  types: string[],
  mayBeOpen: boolean,
): string {
  const path = withDot(given);
  const steps = parsePath(marker, path);
  if (path.includes("["))
    refuseMarker(marker, `cannot use brackets in ${path}; choose a field outside any list`);
  const schema = schemaAt(root, steps, marker);
  const type = schema ? typeOf(schema) : "unknown";
  // Replicas that are typed `number` work, as long as they are whole.
  const isUsable =
    mayBeOpen && (type === "unknown" || (type === "number" && types.includes("integer")));
  if (types.includes(type) || isUsable) return path;
  const remedy =
    type === "number" && types.includes("integer") ? "mark it @integer" : "choose another field";
  return refuseMarker(
    marker,
    `needs a field of type ${types.join(" or ")}, but ${path} is ${type}; ${remedy}`,
  );
}

/** The columns of `kubectl get`. */
export function columnsOf(markers: readonly Marker[], schema: JsonSchema): Column[] {
  const whole = {
    ...schema,
    properties: { ...schema.properties, metadata: metaSchemas.get("ObjectMeta")! },
  };
  return markers
    .filter(({ name }) => name === "printcolumn")
    .map((marker) => columnOf(marker, whole));
}

function columnOf(marker: Marker, root: JsonSchema): Column {
  const keys = ["name", "type", "jsonPath", "description", "format", "priority"] as const;
  const { lead, named } = argumentsOf(marker, keys, { path: "jsonPath" });
  for (const word of (lead.match(new RegExp(`(?:\\[.*\\]|${QUOTED}|\\S)+`, "g")) ?? []).map(
    unquote,
  )) {
    const key = word.startsWith(".") ? "jsonPath" : named.name === undefined ? "name" : "type";
    if (key in named)
      refuseMarker(marker, `has a stray ${JSON.stringify(word)}; quote a name of several words`);
    named[key] = word;
  }
  const { name, description, format, priority } = named;
  if (!name || !named.jsonPath) {
    refuseMarker(
      marker,
      "needs a name and a path; write @printcolumn name=Image jsonPath=.spec.image",
    );
  }
  const jsonPath = withDot(named.jsonPath);
  const field = schemaAt(root, parsePath(marker, jsonPath), marker);
  const natural = /^date-?time$/.test(field?.format ?? "") ? "date" : (field?.type ?? "string");
  const type = named.type
    ? choiceOf(marker, COLUMN_TYPES, named.type)
    : COLUMN_TYPES.includes(natural)
      ? natural
      : "string";
  // The server prints anything as a string, but leaves a cell of any other wrong type empty.
  const family = (word: string): string =>
    word.replace("integer", "number").replace("date", "string");
  if (type !== "string" && field?.type && family(type) !== family(field.type)) {
    refuseMarker(marker, `has type ${type}, but ${jsonPath} is ${field.type}; leave the type out`);
  }
  if (priority !== undefined && !/^\d{1,9}$/.test(priority)) {
    refuseMarker(
      marker,
      `has priority ${priority}; use 0, or 1 for a column that only -o wide shows`,
    );
  }
  return {
    name,
    type,
    jsonPath,
    ...(description && { description: oneLine(description) }),
    ...(format && { format: choiceOf(marker, COLUMN_FORMATS, format) }),
    ...(priority && { priority: Number(priority) }),
  };
}
