import { randomInt, randomUUID } from "node:crypto";
import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { qualifiedName } from "../../meta/resource.js";
import { now } from "../../schema/clock.js";
import { detailsOf, forbidden, notFound, StatusError, unexplained } from "../status.js";
import { withValueAt } from "../../schema/json.js";
import { find, save, type Target } from "./target.js";
import { validate } from "./validate.js";

const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const MAX_PREFIX_LENGTH = 63 - SUFFIX_LENGTH;

/** Checks and stores a new object. `preset` has the last word on what is stored, for seeds. */
export function createObject(
  target: Target,
  given: UnknownObject,
  preset: (object: UnknownObject) => UnknownObject = (object) => object,
): UnknownObject {
  const { kind } = target;
  const { strategy, resource } = kind;
  admitToNamespace(target, given.metadata);

  const { selfLink: _link, ...metadata } = given.metadata;
  if (!metadata.name && metadata.generateName)
    metadata.name = freeName(target, metadata.generateName);
  metadata.uid = randomUUID();
  metadata.creationTimestamp = now();
  if (strategy.desiredState) metadata.generation = 1;

  let object = { ...given, metadata };
  if (kind.has("status") && !strategy.createsStatus) {
    object = withValueAt(
      object,
      ["status"],
      kind.type.custom ? undefined : kind.type.decode({}).status,
    );
  }
  object = preset(strategy.prepare?.(object, undefined) ?? object);
  validate(target, object);

  if (Number(metadata.resourceVersion) > 0 && !target.dryRun) {
    throw unexplained("resourceVersion should not be set on objects to be created");
  }
  const name = metadata.name ?? "";
  const existing = find({ ...target, name });
  if (existing) {
    const state = existing.metadata.deletionTimestamp ? "object is being deleted: " : "";
    const message = `${state}${qualifiedName(resource)} "${name}" already exists`;
    throw new StatusError(409, "AlreadyExists", message, detailsOf(resource, name));
  }
  return save(target, object);
}

function freeName(target: Target, prefix: string): string {
  const letter = (): string => SUFFIX_LETTERS.charAt(randomInt(SUFFIX_LETTERS.length));
  const name =
    prefix.slice(0, MAX_PREFIX_LENGTH) + Array.from({ length: SUFFIX_LENGTH }, letter).join("");
  return find({ ...target, name }) ? freeName(target, prefix) : name;
}

function admitToNamespace({ cluster, kind, namespace }: Target, metadata: ObjectMeta): void {
  if (!kind.namespaced) return;
  const home = cluster.store.get("namespaces", namespace);
  if (!home && cluster.requireNamespaces)
    throw notFound({ group: "", plural: "namespaces" }, namespace);
  if (!home?.metadata.deletionTimestamp) return;
  const error = forbidden(
    kind.resource,
    metadata.name ?? metadata.generateName ?? "",
    `unable to create new content in namespace ${namespace} because it is being terminated`,
  );
  const message = `namespace ${namespace} is being terminated`;
  const causes = [{ reason: "NamespaceTerminating", message, field: "metadata.namespace" }];
  error.status.details = { ...error.status.details, causes };
  throw error;
}
