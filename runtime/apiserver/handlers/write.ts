import type { UnknownObject } from "../../meta/object.js";
import { conflict, notFound } from "../status.js";
import { recordUpdate } from "../registry/field-manager.js";
import { isEmpty, valueAt } from "../../schema/json.js";
import { createObject } from "../registry/create.js";
import { find, writerFor } from "../registry/target.js";
import { updateObject } from "../registry/update.js";
import { decodeBody, placeAtPath, readWriteOptions } from "./decode.js";
import { facetOf } from "./scale.js";
import type { Call, Reply } from "./request.js";

/** Handles a POST to a collection. */
export function create(call: Call): Reply {
  const manager = readWriteOptions(call, "CreateOptions");
  return createAs(call, manager, placeAtPath(call, decodeBody(call, call.kind.type)));
}

function createAs(call: Call, manager: string, given: UnknownObject): Reply {
  const {
    deletionTimestamp: _time,
    deletionGracePeriodSeconds: _grace,
    ...metadata
  } = given.metadata;
  const object = recordUpdate(writerFor(call, manager), undefined, { ...given, metadata });
  return { code: 201, body: createObject(call, object) };
}

/** Handles a PUT. */
export function update(call: Call): Reply {
  const { kind, name, subresource } = call;
  const facet = facetOf(call);
  const manager = readWriteOptions(call, "UpdateOptions");
  const given = placeAtPath(call, decodeBody(call, facet.type));
  const old = find(call);
  const creates = kind.strategy.createsOnUpdate && !subresource;
  if (!old && !creates) throw notFound(kind.resource, name);

  const { uid, resourceVersion: _, ...rest } = given.metadata;
  if (uid && uid !== old?.metadata.uid) {
    const why = `Precondition failed: UID in precondition: ${uid}, UID in object meta: ${old?.metadata.uid ?? ""}`;
    throw conflict(kind.resource, name, why);
  }
  if (!old) return createAs(call, manager, { ...given, metadata: rest });
  // Only a Go struct can tell an empty list from none, and takes it as the wish to clear.
  if (!facet.type.custom && isEmpty(valueAt(call.body, ["metadata", "managedFields"])))
    given.metadata.managedFields = [{}];
  const edited = recordUpdate(facet.writer(manager), facet.open(old), given);
  return { code: 200, body: facet.show(updateObject(call, facet.close(edited, old), old)) };
}
