import type { Strategy } from "../../../apiserver/kinds/strategy.js";
import type { UnknownObject } from "../../../meta/object.js";
import { timestamp } from "../../../meta/time.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { CLEANUP, type StoredCrd, withCondition } from "./definition.js";
import { validateCrd, validateCrdUpdate } from "./validate.js";

const WEBHOOK_SERVICE = ["conversion", "webhook", "clientConfig", "service"];

function withStoredVersion(object: UnknownObject): UnknownObject {
  const { spec, status } = object as StoredCrd;
  const storage = spec.versions?.find((version) => version.storage)?.name;
  const stored = status.storedVersions ?? [];
  if (storage === undefined || stored.includes(storage)) return object;
  return withValueAt(object, ["status", "storedVersions"], [...stored, storage]);
}

/** The rules of CustomResourceDefinitions. */
export const customResourceDefinitions: Strategy = {
  desiredState: ({ spec }) => spec,
  needsVersion: true,
  metadataFixedInStatus: ["labels", "annotations", "finalizers", "ownerReferences"],
  setDefaults(object) {
    const { spec, status } = object as StoredCrd;
    const { names } = spec;
    if (names.kind) {
      names.singular ||= names.kind.toLowerCase();
      names.listKind ||= `${names.kind}List`;
    }
    spec.conversion ??= { strategy: "None" };
    const service = valueAt(spec, WEBHOOK_SERVICE) as { port?: number } | undefined;
    if (service) service.port ??= 443;
    if (!status.storedVersions?.length) object.status = withStoredVersion(object).status;
  },
  prepare: withStoredVersion,
  validate: (crd) => validateCrd(crd as StoredCrd),
  validateUpdate: (crd, old) => validateCrdUpdate(crd as StoredCrd, old as StoredCrd),
  markDeleted(object) {
    const { metadata, status } = object as StoredCrd;
    if (metadata.deletionTimestamp) return object;
    const finalizers = [...new Set([...(metadata.finalizers ?? []), CLEANUP])];
    return {
      ...object,
      metadata: { ...metadata, deletionTimestamp: timestamp(), finalizers },
      status: withCondition(status, [
        "Terminating",
        true,
        "InstanceDeletionPending",
        "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
      ]),
    };
  },
};
