import { encodeJson } from "../../meta/encode.js";
import { messageOf } from "../../util/errors.js";
import { type Fields, isObject } from "../../util/json.js";
import type { KubernetesObject, UnknownObject } from "../../meta/object.js";
import type { DeepReadonly } from "../../meta/views.js";
import { joinKey } from "../../meta/keys.js";
import { prepareNew } from "../../apiserver/registry/create.js";
import { recordUpdate, writerFor } from "../../apiserver/registry/field-manager.js";
import { validate } from "../../apiserver/registry/validate.js";
import { checkDepth } from "../../apiserver/depth.js";
import { alreadyExists } from "../../apiserver/status.js";
import { decodeJson } from "../../meta/decode.js";
import type { Cluster } from "./cluster.js";
import { CRD_TABLE, settledStatus, type StoredCrd } from "./crds/definition.js";
import { crdsIn } from "./crds/serving.js";

/** An object that a server starts with. It names its own `apiVersion` and `kind`. */
export type Seed<T extends KubernetesObject = KubernetesObject> = KubernetesObject extends T
  ? DeepReadonly<KubernetesObject> | DeepReadonly<UnknownObject>
  : DeepReadonly<T>;

const INITIAL_NAMESPACES = ["default", "kube-node-lease", "kube-public", "kube-system"];

/** What the server would set itself, and takes from a seed that has it. */
const KEPT =
  /^(uid|generation|(creation|deletion)Timestamp|deletionGracePeriodSeconds|managedFields)$/;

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
  // A CRD or a namespace comes before its content, unless it is being deleted and would refuse it.
  const rank = (seed: Seed): number => {
    if (isNamespace(seed)) return seed.metadata?.deletionTimestamp ? 1 : -1;
    return seed?.kind === "CustomResourceDefinition" ? -1 : 0;
  };
  for (const [index, seed] of [...seeds.entries()].sort(([, a], [, b]) => rank(a) - rank(b))) {
    try {
      if (!isObject(seed)) throw new Error("it is not an object");
      checkDepth(cluster, seed);
      plant(cluster, decodeJson(encodeJson(seed)) as Fields, "seed");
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
  if (!kind || !cluster.catalog.byPlural(apiVersion, kind.resource.plural))
    throw new Error(`no ${kindName} of ${apiVersion} is among the server's schemas`);
  if (kind.source.custom && !kind.verbs.includes("create"))
    throw new Error(`${kindName} is computed, so none is stored`);

  const unknown: string[] = [];
  const object = kind.type.decode(seed, unknown);
  if (unknown.length > 0) throw new Error(`${kindName} has no field ${unknown.join(", ")}`);
  delete object.metadata.resourceVersion;
  if (kind.namespaced) object.metadata.namespace ??= "default";
  else delete object.metadata.namespace;

  const kept = Object.entries(object.metadata).filter(([key]) => KEPT.test(key));
  const target = cluster.targetOf(object);
  cluster.checkNamespace(target, { operation: "CREATE", object });
  const owned = recordUpdate(writerFor(target, manager), undefined, object);
  const created = prepareNew(target, cluster.allocate(target, owned, undefined, true));
  if (seed.status !== undefined) created.status = object.status;
  created.metadata = { ...created.metadata, ...Object.fromEntries(kept) };
  validate(target, created, undefined, true);
  if (kind.table === CRD_TABLE)
    created.status = settledStatus(created as StoredCrd, crdsIn(cluster.store));

  const key = joinKey(target.namespace, created.metadata.name ?? "");
  const existing = cluster.store.get(kind.table, key);
  if (!existing)
    cluster.store.write(kind.table, key, undefined, cluster.catalog.toStored(kind, created));
  else if (target.name) throw alreadyExists(kind.resource, existing.metadata);
  else plant(cluster, seed, manager);
}
