import { textOf } from "../../transport/body.js";
import { deepEqual, type Fields, getField, isObject } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { forbiddenValue, invalidValue, requiredValue } from "../../schema/field-errors.js";
import {
  badRequest,
  conflict,
  invalid,
  notFound,
  type StatusError,
  unexplained,
} from "../status.js";
import { applyConfiguration, recordUpdate } from "../registry/field-manager.js";
import { jsonPatch } from "../patch/json-patch.js";
import { mergePatch } from "../patch/merge-patch.js";
import { strategicPatch } from "../patch/strategic-patch.js";
import { createObject } from "../registry/create.js";
import { find } from "../registry/target.js";
import { updateObject } from "../registry/update.js";
import { withDefaults } from "../../schema/structural.js";
import { repeatedFields } from "./body.js";
import {
  checkMediaType,
  decodeOr,
  decodeStrictly,
  placeAtPath,
  readWriteOptions,
} from "./decode.js";
import { type Facet, facetOf } from "./scale.js";
import { type Call, isOn, PATCH_TYPES, type Reply } from "./request.js";

/** Handles a PATCH of any type, server-side apply among them. */
export function patch(call: Call): Reply {
  const { kind, name, query } = call;
  const facet = facetOf(call);
  const accepted = Object.keys(PATCH_TYPES).filter(
    (type) => !(kind.type.custom && type.includes("strategic")),
  );
  checkMediaType(call, accepted);
  const applies = getField(PATCH_TYPES, call.mediaType) === "apply";
  const manager = readWriteOptions(call, "PatchOptions", [
    ...(applies && !query.get("fieldManager")
      ? [requiredValue("fieldManager", "is required for apply patch")]
      : []),
    ...(!applies && query.has("force")
      ? [forbiddenValue("force", "may not be specified for non-apply patch")]
      : []),
  ]);

  const old = find(call);
  if (old) {
    const edited = (applies ? applied : patched)(call, facet, manager, facet.open(old));
    const object = facet.close(placeAtPath(call, edited), old);
    return { code: 200, body: facet.show(updateObject(call, object, old)) };
  }
  if (!applies || call.subresource) throw notFound(kind.resource, name);
  const object = applied(call, facet, manager, undefined);
  const { uid, resourceVersion: _, ...metadata } = object.metadata;
  if (uid) {
    const why = `uid mismatch: the provided object specified uid ${uid}, and no existing object was found`;
    throw conflict(kind.resource, name, why);
  }
  return { code: 201, body: createObject(call, placeAtPath(call, { ...object, metadata })) };
}

function bodyOf({ body }: Call): Fields {
  if (isObject(body)) return body;
  throw badRequest("error decoding patch: the body is not an object, or is not well-formed");
}

function applied(
  call: Call,
  facet: Facet,
  manager: string,
  live: UnknownObject | undefined,
): UnknownObject {
  if (call.query.get("fieldValidation") === "Strict") {
    const [repeated] = repeatedFields(textOf(call.http), call.body);
    if (repeated) throw badRequest(`error strict decoding YAML: ${repeated} is given twice`);
  }
  const scalesCustom = call.kind.type.custom && !facet.type.custom;
  const merged = applyConfiguration(
    facet.writer(manager),
    live,
    bodyOf(call),
    isOn(call.query, "force") || (scalesCustom && !live?.metadata.managedFields),
  );
  const refuse = (why: string): StatusError =>
    unexplained(`failed to convert new object to proper version: ${why}`);
  const object = decodeOr(refuse, facet.type, merged);
  // The server cannot convert a custom resource's Scale that an apply has changed, or that nobody owns.
  if (scalesCustom && (!live?.metadata.managedFields || !deepEqual(merged.spec, live.spec))) {
    throw refuse("request to convert CR to an invalid group/version: autoscaling/v1");
  }
  // A custom resource is not pruned here, so a null that the schema forbids goes on to be refused.
  return facet.type.custom ? withDefaults(merged, call.kind.source.schema) : object;
}

function patched(call: Call, facet: Facet, manager: string, live: UnknownObject): UnknownObject {
  const type = getField(PATCH_TYPES, call.mediaType);
  const json =
    type === "json"
      ? jsonPatch(live, call.body)
      : type === "merge"
        ? mergePatch(live, bodyOf(call))
        : strategicPatch(live, bodyOf(call), facet.type.node);
  // The server quotes the whole patched object here, which may be a Secret.
  const object = decodeStrictly(call, facet.type, json, (why) =>
    invalid({ group: "", kind: "" }, "", [invalidValue("patch", "", why)]),
  );
  return recordUpdate(facet.writer(manager), live, object);
}
