import type { Connection } from "../../runtime/client/connection.js";
import { ResourceClient } from "../../runtime/client/resource-client.js";
import type { Crd } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { ALL_NAMESPACES, type Resource } from "../../runtime/meta/resource.js";
import { type Definition, definitionOf } from "./definition.js";

/** A CRD as a cluster has it now. */
export interface LiveDefinition extends Definition {
  readonly storedVersions: readonly string[];
  readonly metadata: { uid: string; resourceVersion: string; generation?: number | undefined };
}

/** So many objects are held at a time. */
export const PAGE_SIZE = 100;

const CRDS: Resource = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  scope: "Cluster",
};

/** The client of CRDs themselves. */
export const crdClient = (connection: Connection): ResourceClient<UnknownObject> =>
  new ResourceClient(connection, CRDS);

/** A cluster's CRD, if it has one of that name. */
export async function findDefinition(
  connection: Connection,
  name: string,
): Promise<LiveDefinition | undefined> {
  const object = await crdClient(connection).find(name);
  if (!object) return undefined;
  const { storedVersions } = (object.status ?? {}) as { storedVersions?: string[] | null };
  const definition = definitionOf({ object, placeOf: () => `the cluster's CRD ${name}` });
  return { ...definition, storedVersions: storedVersions ?? [], metadata: object.metadata };
}

/** The client of a CRD's objects at one version, in one namespace or in all. */
export function objectClient(
  connection: Connection,
  { spec: { group, scope, names } }: Crd,
  version: string,
  namespace?: string,
): ResourceClient<UnknownObject> {
  const resource = { group, version, scope, kind: names.kind, plural: names.plural };
  const where = scope === "Cluster" ? undefined : (namespace ?? ALL_NAMESPACES);
  return new ResourceClient(connection, resource, where);
}
