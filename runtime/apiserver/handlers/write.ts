import type { UnknownObject } from "../../meta/object.js";
import { isEmpty, valueAt } from "../../schema/json.js";
import type { Call, Reply } from "../api.js";
import { createObject } from "../registry/create.js";
import { recordUpdate, writerFor } from "../registry/field-manager.js";
import { projectionOf } from "../registry/projection.js";
import { find } from "../registry/stored.js";
import { updateObject } from "../registry/update.js";
import { conflict, notFound } from "../status.js";
import { decodeBody, placeAtPath, readWriteOptions } from "./decode.js";

/** Handles a POST to a collection. */
export function create(call: Call): Promise<Reply> {
  const manager = readWriteOptions(call, "CreateOptions");
  return createAs(call, manager, placeAtPath(call, decodeBody(call, call.kind.type)));
}

async function createAs(call: Call, manager: string, given: UnknownObject): Promise<Reply> {
  const { deletionTimestamp: _at, deletionGracePeriodSeconds: _in, ...metadata } = given.metadata;
  const object = recordUpdate(writerFor(call, manager), undefined, { ...given, metadata });
  return { code: 201, body: await createObject(call, object) };
}

/** Handles a PUT. */
export async function update(call: Call): Promise<Reply> {
  const { kind, name, subresource } = call;
  const projection = projectionOf(call);
  const manager = readWriteOptions(call, "UpdateOptions");
  const given = placeAtPath(call, decodeBody(call, projection.type));
  const old = await find(call);
  const creates = kind.strategy.createsOnUpdate && !subresource;
  if (!old && !creates) throw notFound(kind.resource, name);

  const { uid, resourceVersion: _, ...rest } = given.metadata;
  if (uid && uid !== old?.object.metadata.uid) {
    const why = `Precondition failed: UID in precondition: ${uid}, UID in object meta: ${old?.object.metadata.uid ?? ""}`;
    throw conflict(kind.resource, name, why);
  }
  if (!old) return createAs(call, manager, { ...given, metadata: rest });
  // Only a Go struct can tell an empty list from none, and takes it as the wish to clear.
  if (!projection.type.custom && isEmpty(valueAt(call.body, ["metadata", "managedFields"])))
    given.metadata.managedFields = [{}];
  const edit = (live: UnknownObject): UnknownObject =>
    recordUpdate(projection.writer(manager), live, given);
  return { code: 200, body: await updateObject(call, projection, old, edit) };
}
