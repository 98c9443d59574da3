import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import { InputError } from "../../manifests/index.js";
import { messageOf } from "../../util/errors.js";
import type { Condition, UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { CRD_KIND, type Sourced } from "./sources.js";
import { waitUntil } from "./wait.js";

interface Crd extends UnknownObject {
  spec: { group: string; names: { kind: string }; versions: { name: string; served: boolean }[] };
  status?: { conditions?: Condition[] | null };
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
  const discovered = async (): Promise<boolean> => {
    const { resources } = await connection.discovery.resources();
    const own = resources.filter((each) => each.group === group && each.kind === names.kind);
    return versions.every(
      ({ name, served }) => served === own.some((each) => each.version === name),
    );
  };
  await waitUntil(discovered, timeoutMs, late);
}

/** Waits until `/openapi/v3`, which kubectl and the generator read, describes the CRDs. It lags by up to a second. */
async function waitUntilDescribed(
  connection: Connection,
  installed: readonly Crd[],
  timeoutMs: number,
): Promise<void> {
  const kindsByPath = new Map<string, string[]>();
  for (const { spec } of installed) {
    for (const { name } of spec.versions.filter(({ served }) => served)) {
      const path = `apis/${spec.group}/${name}`;
      kindsByPath.set(path, [...(kindsByPath.get(path) ?? []), spec.names.kind]);
    }
  }
  for (const [path, kinds] of kindsByPath) {
    const described = async (): Promise<boolean> => {
      const { paths } = await connection.request<{ paths: object }>({ path: "/openapi/v3" });
      if (!(path in paths)) return false;
      const { components } = await connection.request<{ components: { schemas: object } }>({
        path: `/openapi/v3/${path}`,
      });
      const names = Object.keys(components.schemas);
      return kinds.every((kind) => names.some((name) => name.endsWith(`.${kind}`)));
    };
    await waitUntil(
      described,
      timeoutMs,
      () =>
        new Error(
          `/openapi/v3/${path} did not describe ${kinds.join(", ")} within ${timeoutMs} ms`,
        ),
    );
  }
}

async function applyOne(
  connection: Connection,
  { object, place }: Sourced,
  timeoutMs: number,
): Promise<UnknownObject> {
  try {
    const resource = await connection.discovery.resourceFor(object);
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
    if (object.kind === CRD_KIND)
      await waitUntilServed(connection, stored as unknown as Crd, timeoutMs);
    return stored;
  } catch (cause) {
    throw new InputError(`${place()}: ${messageOf(cause)}`, { cause });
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
  const installed = stored.filter((object): object is Crd => object.kind === CRD_KIND);
  await waitUntilDescribed(connection, installed, timeoutMs);
  return stored;
}
