import { textOf } from "../../transport/body.js";
import { deepEqual, type Fields, getField, isObject } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import {
  type FieldError,
  forbiddenValue,
  invalidValue,
  requiredValue,
} from "../../schema/field-errors.js";
import {
  badRequest,
  conflict,
  invalid,
  notFound,
  type StatusError,
  unexplained,
} from "../status.js";
import { applyConfiguration, recordUpdate, type Writer } from "../registry/field-manager.js";
import { jsonPatch } from "../patch/json-patch.js";
import { mergePatch } from "../patch/merge-patch.js";
import { strategicPatch } from "../patch/strategic-patch.js";
import { createObject } from "../registry/create.js";
import { find } from "../registry/stored.js";
import { updateObject } from "../registry/update.js";
import { withDefaults } from "../../schema/structural.js";
import { repeatedFields } from "../body.js";
import { checkDepth } from "../depth.js";
import { checkMediaType, decodeStrictly, placeAtPath, readWriteOptions } from "./decode.js";
import { projectionOf } from "../registry/projection.js";
import type { Call, Reply } from "../api.js";
import { isOn, PATCH_TYPES, patchTypesOf } from "../request.js";

/** Handles a PATCH of any type, server-side apply among them. */
export async function patch(call: Call): Promise<Reply> {
  const { kind, name, query } = call;
  const projection = projectionOf(call);
  checkMediaType(call, patchTypesOf(kind.type.custom));
  const applies = getField(PATCH_TYPES, call.mediaType) === "apply";
  const errors: FieldError[] = [];
  if (applies && !query.get("fieldManager"))
    errors.push(requiredValue("fieldManager", "is required for apply patch"));
  if (!applies && query.has("force"))
    errors.push(forbiddenValue("force", "may not be specified for non-apply patch"));
  const writer = projection.writer(readWriteOptions(call, "PatchOptions", errors));

  const old = await find(call);
  const edit = (live: UnknownObject): UnknownObject =>
    placeAtPath(call, (applies ? applied : patched)(call, writer, live));
  if (old) return { code: 200, body: await updateObject(call, projection, old, edit) };
  if (!applies || call.subresource) throw notFound(kind.resource, name);
  const object = applied(call, writer, undefined);
  const { uid, resourceVersion: _, ...metadata } = object.metadata;
  if (uid) {
    const why = `uid mismatch: the provided object specified uid ${uid}, and no existing object was found`;
    throw conflict(kind.resource, name, why);
  }
  return { code: 201, body: await createObject(call, placeAtPath(call, { ...object, metadata })) };
}

function bodyOf({ body }: Call): Fields {
  if (isObject(body)) return body;
  throw badRequest("error decoding patch: the body is not an object, or is not well-formed");
}

function applied(call: Call, writer: Writer, live: UnknownObject | undefined): UnknownObject {
  if (call.query.get("fieldValidation") === "Strict") {
    const [repeated] = repeatedFields(textOf(call.http), call.body);
    if (repeated) throw badRequest(`error strict decoding YAML: ${repeated} is given twice`);
  }
  const scalesCustom = call.kind.type.custom && !writer.type.custom;
  const force = isOn(call.query, "force") || (scalesCustom && !live?.metadata.managedFields);
  const merged = applyConfiguration(writer, live, bodyOf(call), force);
  const refuse = (why: string): StatusError =>
    unexplained(`failed to convert new object to proper version: ${why}`);
  const object = writer.type.decode(merged, [], refuse);
  // The server cannot convert a custom resource's Scale that an apply has changed, or that nobody owns.
  if (scalesCustom && (!live?.metadata.managedFields || !deepEqual(merged.spec, live.spec))) {
    throw refuse("request to convert CR to an invalid group/version: autoscaling/v1");
  }
  // A custom resource is not pruned here, so a null that the schema forbids goes on to be refused.
  return writer.type.custom ? withDefaults(merged, call.kind.source.schema) : object;
}

function patched(call: Call, writer: Writer, live: UnknownObject): UnknownObject {
  const type = getField(PATCH_TYPES, call.mediaType);
  const json =
    type === "json"
      ? jsonPatch(live, call.body)
      : type === "merge"
        ? mergePatch(live, bodyOf(call))
        : strategicPatch(live, bodyOf(call), writer.type.node);
  // Only this type can give an object that is deeper than both of its inputs.
  if (type === "json") checkDepth(call.api, json);
  // The server quotes the whole patched object here, which may be a Secret.
  const object = decodeStrictly(call, writer.type, json, (why) =>
    invalid({ group: "", kind: "" }, "", [invalidValue("patch", "", why)]),
  );
  return recordUpdate(writer, live, object);
}
