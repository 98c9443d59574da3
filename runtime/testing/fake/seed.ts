import { encodeJson } from "../../meta/encode.js";
import { messageOf } from "../../util/errors.js";
import { type Fields, isObject } from "../../util/json.js";
import type { KubernetesObject, ObjectMeta, UnknownObject } from "../../meta/object.js";
import type { DeepReadonly } from "../../meta/views.js";
import { recordUpdate } from "../../apiserver/registry/field-manager.js";
import { parse } from "../../schema/json.js";
import { createObject } from "../../apiserver/registry/create.js";
import { type Cluster, targetOf, writerFor } from "../../apiserver/registry/target.js";

/** An object that a server starts with. It names its own `apiVersion` and `kind`. */
export type Seed<T extends KubernetesObject = KubernetesObject> = KubernetesObject extends T
  ? DeepReadonly<KubernetesObject> | DeepReadonly<UnknownObject>
  : DeepReadonly<T>;

const INITIAL_NAMESPACES = ["default", "kube-node-lease", "kube-public", "kube-system"];

/** What the server would set itself, and takes from a seed that has it. */
const KEPT = [
  "uid",
  "creationTimestamp",
  "generation",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
] as const;

/** Creates the namespaces that every cluster has, if the server serves namespaces. */
export function seedNamespaces(cluster: Cluster, seeds: readonly Seed[]): void {
  const type = { apiVersion: "v1", kind: "Namespace" };
  if (!cluster.catalog.of(type)) return;
  for (const name of INITIAL_NAMESPACES) {
    if (seeds.some((seed) => isNamespace(seed) && seed.metadata?.name === name)) continue;
    plant(cluster, { ...type, metadata: { name } }, "kube-apiserver");
  }
}

function isNamespace(seed: Seed | undefined): boolean {
  return seed?.apiVersion === "v1" && seed.kind === "Namespace";
}

/** Stores objects as a create would, but with the status and server metadata that they have. */
export function seedObjects(cluster: Cluster, seeds: readonly Seed[]): void {
  // A namespace comes before its content, unless it is being deleted and would refuse it.
  const rank = (seed: Seed): number =>
    !isNamespace(seed) ? 0 : seed.metadata?.deletionTimestamp ? 1 : -1;
  for (const [index, seed] of [...seeds.entries()].sort(([, a], [, b]) => rank(a) - rank(b))) {
    try {
      if (!isObject(seed)) throw new Error("it is not an object");
      plant(cluster, parse(encodeJson(seed)) as Fields, "seed");
    } catch (error) {
      throw new TypeError(`Cannot seed objects[${index}]: ${messageOf(error)}`);
    }
  }
}

function plant(cluster: Cluster, seed: Fields, manager: string): void {
  const { apiVersion, kind: kindName } = seed;
  if (typeof apiVersion !== "string" || typeof kindName !== "string") {
    throw new Error("it needs an apiVersion and a kind");
  }
  const kind = cluster.catalog.of({ apiVersion, kind: kindName });
  if (!kind) throw new Error(`no ${kindName} of ${apiVersion} is among the server's schemas`);

  const unknown: string[] = [];
  const object = kind.type.decode(seed, unknown);
  if (unknown.length > 0) throw new Error(`${kindName} has no field ${unknown.join(", ")}`);
  delete object.metadata.resourceVersion;
  if (kind.namespaced) object.metadata.namespace ??= "default";
  else delete object.metadata.namespace;

  const kept: ObjectMeta = Object.fromEntries(
    KEPT.filter((key) => key in object.metadata).map((key) => [key, object.metadata[key]]),
  );
  const target = targetOf(cluster, kind, object);
  createObject(target, recordUpdate(writerFor(target, manager), undefined, object), (created) => ({
    ...created,
    ...(seed.status !== undefined && { status: object.status }),
    metadata: { ...created.metadata, ...kept },
  }));
}
