import type { Connection } from "../../client/connection.js";
import { applySourced } from "../../manifests/apply.js";
import { identityOf } from "../../manifests/plan.js";
import type { Condition, UnknownObject } from "../../meta/object.js";
import { CRD_KIND, type Sourced } from "./sources.js";
import { waitUntil } from "./wait.js";

interface Crd extends UnknownObject {
  spec: { group: string; names: { kind: string }; versions: { name: string; served: boolean }[] };
  status: { conditions: Condition[] };
}

/**
 * For five seconds after a CRD is established, the server holds up each create by two, for the
 * sake of its peers. This one has none.
 */
async function backdate(connection: Connection, crd: Crd): Promise<void> {
  const index = crd.status.conditions.findIndex(({ type }) => type === "Established");
  const path = `/status/conditions/${index}/lastTransitionTime`;
  const value = "2000-01-01T00:00:00Z";
  await connection
    .client(await connection.discovery.resourceFor(crd))
    .patchStatus(crd.metadata.name ?? "", [{ op: "replace", path, value }], { type: "json" });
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

/** Applies manifests with force. Returns the stored objects, in the order given. */
export async function applyAll(
  connection: Connection,
  manifests: readonly Sourced[],
  timeoutMs: number,
): Promise<UnknownObject[]> {
  // A test may follow a folder with its own version of one object in it, and the later one counts.
  const keys = manifests.map(({ object }) => (object.metadata?.name ? identityOf(object) : {}));
  const latest = new Map(manifests.map((manifest, index) => [keys[index], manifest]));
  const changes = await applySourced(
    connection,
    keys.map((key) => latest.get(key) as Sourced),
    { fieldManager: "kubeloom-control-plane", namespace: "default", force: true, timeoutMs },
  );
  const stored = changes.map(({ object }) => object);
  const installed = stored.filter((object): object is Crd => object.kind === CRD_KIND);
  await Promise.all(installed.map((crd) => backdate(connection, crd)));
  await waitUntilDescribed(connection, installed, timeoutMs);
  return stored;
}
