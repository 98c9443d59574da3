import assert from "node:assert";
import { once } from "node:events";
import { connect as connectTls } from "node:tls";
import type { Apis } from "../../apiserver/served/apis.js";
import { apiServiceManifests } from "../../apiserver/served/manifests.js";
import { ApiServer } from "../../apiserver/server/server.js";
import type { Connection } from "../../client/connection.js";
import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf, type Resource } from "../../meta/resource.js";
import { messageOf } from "../../util/errors.js";
import { type Endpoint, openEndpoint, type Plane, runServer } from "./endpoint.js";
import { waitUntil } from "./wait.js";

/** Where a control plane calls its extension API. It serves as an `ApiServer`'s options. */
export type ApiEndpoint = Endpoint;

/** An extension API that an apiserver has been told of. */
export interface InstalledApis {
  readonly endpoint: ApiEndpoint;
  serve(): Promise<{ stop(): Promise<void> }>;
  /** Registers the APIServices if need be, and waits until they work. */
  wait(): Promise<void>;
}

const SERVICE = { namespace: "kube-system", name: "kubeloom-apis" };

/** The name that an extension API's certificate must have on a control plane. */
export const API_HOST_NAME = `${SERVICE.name}.${SERVICE.namespace}.svc`;

const REGISTERED = "kubeloom.dev/registered";

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/**
 * The apiserver asks for OpenAPI a second after it learns of an APIService. If it had yet to find
 * that available, it would not ask again for a minute, so after this long it is registered afresh.
 */
const OPENAPI_WAIT_MS = 5000;

type GroupVersion = Pick<Resource, "group" | "version">;

interface Discovered {
  items: { metadata: { name: string }; versions: { version: string; freshness: string }[] }[];
}

/** Prepares an apiserver to call `apis` on loopback. */
export async function installApis(
  plane: Plane,
  apis: Apis,
  { certDir, timeoutMs }: { certDir: string; timeoutMs: number },
): Promise<InstalledApis> {
  const endpoint = await openEndpoint(plane.ca, certDir, API_HOST_NAME);
  const manifests = apiServiceManifests(apis, { name: "kubeloom", service: SERVICE });
  const apiServices = manifests.filter(({ kind }) => kind === "APIService");
  return {
    endpoint,
    serve: () => runServer(new ApiServer(apis, { ...endpoint, shutdownDelayMs: 0 }), plane),
    wait: () => registerApis(plane, apiServices, endpoint, timeoutMs),
  };
}

/** Points APIServices at a server on loopback, once that listens, and waits until they work. */
export async function registerApis(
  plane: Plane,
  apiServices: readonly UnknownObject[],
  endpoint: Endpoint,
  timeoutMs: number,
): Promise<void> {
  const { connection, ca } = plane;
  // No endpoint may be a loopback address, but an external name may.
  const external = { type: "ExternalName", externalName: endpoint.host };
  const retarget = (apiService: UnknownObject): UnknownObject => ({
    ...apiService,
    // A change makes the apiserver look again now, and not when its retry is due.
    metadata: {
      name: apiService.metadata.name as string,
      annotations: { [REGISTERED]: new Date().toISOString() },
    },
    spec: {
      ...(apiService.spec as object),
      service: { ...SERVICE, port: endpoint.port },
      caBundle: Buffer.from(ca.cert).toString("base64"),
    },
  });
  const deadline = performance.now() + timeoutMs;
  const until = async (check: () => Promise<unknown>, ms = Infinity): Promise<void> => {
    let obstacle = "";
    const passes = (): Promise<boolean> =>
      check().then(
        () => true,
        (error: unknown) => ((obstacle = messageOf(error)), false),
      );
    const late = (): Error =>
      new Error(`The APIs were not served within ${timeoutMs} ms: ${obstacle}`);
    await waitUntil(passes, Math.min(ms, deadline - performance.now()), late);
  };
  const register = async (apiService: UnknownObject): Promise<void> => {
    const served = apiService.spec as GroupVersion;
    await plane.apply(apiService);
    await until(() => checkDiscovered(connection, served));
    try {
      await until(() => checkDescribed(connection, served), OPENAPI_WAIT_MS);
    } catch (error) {
      if (performance.now() > deadline) throw error;
      const path = `/apis/${apiService.apiVersion}/apiservices/${apiService.metadata.name}`;
      await connection.request({ method: "DELETE", path });
      await until(() => assert.rejects(checkDiscovered(connection, served)));
      await register(apiService);
    }
  };
  await until(() => reach(endpoint, ca.cert));
  await plane.apply({ apiVersion: "v1", kind: "Service", metadata: SERVICE, spec: external });
  await Promise.all(apiServices.map(retarget).map(register));
}

/** Resolves if a server listens, with a certificate from this authority. */
export async function reach({ host, port }: Endpoint, ca: string): Promise<void> {
  const socket = connectTls({ host, port, ca });
  await once(socket, "secureConnect");
  // Cut off sooner, the server would log a failed handshake.
  socket.on("error", () => {}).end(() => socket.destroy());
}

async function checkDiscovered(connection: Connection, served: GroupVersion): Promise<void> {
  await connection.request({ path: `/apis/${apiVersionOf(served)}` });
  const headers = { accept: AGGREGATED };
  const { items } = await connection.request<Discovered>({ path: "/apis", headers });
  const versions = items.find(({ metadata }) => metadata.name === served.group)?.versions;
  if (!versions?.some((each) => each.version === served.version && each.freshness === "Current"))
    throw new Error(`discovery lacks ${apiVersionOf(served)}`);
}

async function checkDescribed(connection: Connection, served: GroupVersion): Promise<void> {
  const { paths } = await connection.request<{ paths: object }>({ path: "/openapi/v3" });
  if (!(`apis/${apiVersionOf(served)}` in paths))
    throw new Error(`/openapi/v3 lacks ${apiVersionOf(served)}`);
}
