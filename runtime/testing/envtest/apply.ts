import type { Connection } from "../../client/connection.js";
import { isApiError } from "../../client/errors.js";
import { ResourceClient } from "../../client/resource-client.js";
import { InputError } from "../../manifests/index.js";
import type { Condition, UnknownObject } from "../../meta/object.js";
import { apiVersionOf, type Resource } from "../../meta/resource.js";
import { CRD_KIND, type Sourced } from "./sources.js";
import { waitUntil } from "./wait.js";

interface Crd extends UnknownObject {
  spec: { group: string; names: { kind: string }; versions: { name: string; served: boolean }[] };
  status?: { conditions?: Condition[] | null };
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

const crds: Resource = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: CRD_KIND,
  plural: "customresourcedefinitions",
  scope: "Cluster",
};

const WRITE = { fieldManager: "kubeloom-control-plane", fieldValidation: "Strict" } as const;
const CRDS_AT_ONCE = 8;

/** What the server serves now for a kind. It asks every time, because CRDs come and go. */
async function findResource(
  connection: Connection,
  apiVersion: string,
  kind: string,
): Promise<Resource | undefined> {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const path = group ? `/apis/${encodeURIComponent(group)}` : "/api";
  try {
    const { resources } = await connection.request<ResourceList>({
      method: "GET",
      path: `${path}/${encodeURIComponent(version)}`,
    });
    const found = resources.find((each) => each.kind === kind && !each.name.includes("/"));
    const scope = found?.namespaced ? "Namespaced" : "Cluster";
    return found && { group, version, kind, plural: found.name, scope };
  } catch (error) {
    if (isApiError(error) && error.code === 404) return undefined;
    throw error;
  }
}

async function waitUntilServed(connection: Connection, crd: Crd, timeoutMs: number): Promise<void> {
  const client = new ResourceClient<Crd>(connection, crds);
  const name = crd.metadata.name ?? "";
  const late = (): Error => new Error(`${name} was not served within ${timeoutMs} ms`);

  await waitUntil(
    async () => {
      const conditions = (await client.get(name)).status?.conditions ?? [];
      const refusal = conditions.find((c) => c.type === "NamesAccepted" && c.status === "False");
      if (refusal) throw new Error(`${name} was not accepted: ${refusal.message}`);
      const index = conditions.findIndex((c) => c.type === "Established" && c.status === "True");
      if (index < 0) return false;
      // For five seconds from this time, the server holds up each create by two, for the sake of
      // its peers. This one has none.
      const path = `/status/conditions/${index}/lastTransitionTime`;
      const value = "2000-01-01T00:00:00Z";
      await client.patchStatus(name, [{ op: "replace", path, value }], { type: "json" });
      return true;
    },
    timeoutMs,
    late,
  );

  const { group, names, versions } = crd.spec;
  for (const { name: version } of versions.filter(({ served }) => served)) {
    const apiVersion = apiVersionOf({ group, version });
    const served = async () =>
      (await findResource(connection, apiVersion, names.kind)) !== undefined;
    await waitUntil(served, timeoutMs, late);
  }
}

async function applyOne(
  connection: Connection,
  { object, place }: Sourced,
  timeoutMs: number,
): Promise<UnknownObject> {
  try {
    const { apiVersion, kind } = object;
    const resource = await findResource(connection, apiVersion, kind);
    if (!resource) throw new Error(`the server has no kind ${kind} in ${apiVersion}`);
    // What `kubectl get` saved from another cluster applies too.
    const {
      uid: _uid,
      resourceVersion: _version,
      managedFields: _fields,
      ...metadata
    } = object.metadata ?? {};
    const namespace = resource.scope === "Namespaced" ? metadata.namespace || "default" : undefined;
    const client = new ResourceClient<UnknownObject>(connection, resource, namespace);
    const wanted = { ...object, metadata };
    const stored = metadata.name
      ? await client.apply(wanted as never, { ...WRITE, force: true })
      : await client.create(wanted, WRITE);
    if (kind === CRD_KIND) await waitUntilServed(connection, stored as unknown as Crd, timeoutMs);
    return stored;
  } catch (cause) {
    throw new InputError(`${place()}: ${(cause as Error).message}`, { cause });
  }
}

/** Applies CRDs, then namespaces, then the rest in order. Returns the stored objects, in the order given. */
export async function applyAll(
  connection: Connection,
  manifests: readonly Sourced[],
  timeoutMs: number,
): Promise<UnknownObject[]> {
  const stored: UnknownObject[] = [];
  const stageOf = ({ object }: Sourced): string =>
    object.kind === CRD_KIND || object.kind === "Namespace" ? object.kind : "other";
  for (const stage of [CRD_KIND, "Namespace", "other"]) {
    const pending = manifests.entries();
    const work = async (): Promise<void> => {
      for (const [index, manifest] of pending) {
        if (stageOf(manifest) === stage)
          stored[index] = await applyOne(connection, manifest, timeoutMs);
      }
    };
    await Promise.all(Array.from({ length: stage === CRD_KIND ? CRDS_AT_ONCE : 1 }, work));
  }
  return stored;
}
