import { getField } from "../../runtime/util/json.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { type Marker, refuseMarker } from "./comment.js";
import { suggest } from "./errors.js";
import { expectType, isOn, isScalar, lastOf } from "./keywords.js";
import type { Site } from "./site.js";
import { choiceOf, flagOf, wordsOf } from "./values.js";

/** Writes a list's type and keys into its schema. */
export function applyListType(schema: JsonSchema, markers: readonly Marker[], site: Site): void {
  const [listType, unique] = [lastOf(markers, "listType"), lastOf(markers, "uniqueItems")];
  const keyMarkers = markers.filter(({ name }) => name === "listMapKey");
  const marker = listType ?? keyMarkers[0] ?? (unique && flagOf(unique) ? unique : undefined);
  if (!marker) return;
  expectType(schema, marker, ["array"], site);
  // A CRD may not have `uniqueItems`, but the server keeps the items of a set unique.
  const type = listType
    ? choiceOf(listType, ["atomic", "set", "map"])
    : keyMarkers[0]
      ? "map"
      : "set";
  if (type === "atomic" && isOn(markers, "uniqueItems")) {
    refuseMarker(unique!, "needs a set or a map; remove @listType atomic");
  }
  if (type !== "map" && keyMarkers[0])
    refuseMarker(keyMarkers[0], "needs @listType map; change the list's type");
  schema["x-kubernetes-list-type"] = type;
  if (type !== "map") delete schema["x-kubernetes-list-map-keys"];
  if (type === "atomic") return;

  const items = schema.items!;
  if (items.nullable)
    refuseMarker(marker, `does not allow null items in ${site.path}; remove null from their type`);
  if (type === "set") {
    // The server wants it said that a set compares its items whole.
    if (items.type === "object") items["x-kubernetes-map-type"] = "atomic";
    if (items.type === "array") items["x-kubernetes-list-type"] = "atomic";
    if (items.type === "array") delete items["x-kubernetes-list-map-keys"];
    return;
  }
  if (!items.properties)
    refuseMarker(marker, `needs items with fields, which ${site.path} lacks; use @listType set`);
  const keys = keyMarkers.flatMap((each) => wordsOf(each).map((key) => checkKey(items, key, each)));
  if (keys.length > 0) schema["x-kubernetes-list-map-keys"] = [...new Set(keys)];
  if (!schema["x-kubernetes-list-map-keys"]) {
    refuseMarker(marker, "map needs a key; add @listMapKey with the field that identifies an item");
  }
}

/** The server wants a list's keys set, even where a mapped type has made a built-in's optional. */
export function requireListKeys({ items, "x-kubernetes-list-map-keys": keys }: JsonSchema): void {
  if (!items || !keys) return;
  const needed = keys.filter((key) => getField(items.properties, key)?.default === undefined);
  if (needed.length > 0) items.required = [...new Set([...(items.required ?? []), ...needed])];
}

function checkKey({ properties, required }: JsonSchema, key: string, marker: Marker): string {
  const field = getField(properties, key);
  if (!field)
    refuseMarker(
      marker,
      `${key} is no field of the items; ${suggest(key, Object.keys(properties!))}`,
    );
  if (!isScalar(field) || field.nullable) {
    refuseMarker(
      marker,
      `${key} has to be a string, number or boolean and never null; choose another key`,
    );
  }
  if (!required?.includes(key) && field.default === undefined) {
    refuseMarker(marker, `${key} is optional; make the field required, or give it a @default`);
  }
  return key;
}
