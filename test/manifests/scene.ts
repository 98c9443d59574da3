// What the tests of `applyManifests` share.
import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { applyManifests } from "kubeloom/manifests";
import { beforeEach, expect } from "vitest";

export const object = (apiVersion, kind, name, rest = {}) => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...rest.metadata },
});
export const map = (name, data = { a: "1" }, metadata = {}) =>
  object("v1", "ConfigMap", name, { data, metadata });
export const secret = (name, stringData, metadata) =>
  object("v1", "Secret", name, { stringData, metadata });
export const space = (name) => object("v1", "Namespace", name);
export const role = (name) => object("rbac.authorization.k8s.io/v1", "ClusterRole", name);
export const podSpec = { containers: [{ name: "c", image: "i" }], restartPolicy: "Never" };
export const job = (name) =>
  object("batch/v1", "Job", name, { spec: { template: { spec: podSpec } } });
export const crd = (
  group,
  properties = { size: { type: "integer", maximum: 9 } },
  versions = ["v1"],
) =>
  object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `widgets.${group}`, {
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === "v1",
        subresources: { status: {} },
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              spec: { type: "object", properties },
              status: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
            },
          },
        },
      })),
    },
  });
export const summary = (changes) =>
  changes.map(({ action, object }) => `${action} ${object.metadata.name}`);
export const pruned = (changes) => summary(changes).filter((line) => line.startsWith("pruned"));
export const failing = (promise) =>
  promise.then(
    () => expect.unreachable("It should have failed"),
    (error) => error,
  );

export let plane;
export let namespace;
export let group;

/** Gives each test of the current suite its own namespace and API group on this plane. */
export function setScene(given) {
  plane = given;
  let count = 0;
  beforeEach(async () => {
    namespace = `test-${++count}`;
    group = `${namespace}.example.com`;
    await plane.apply(space(namespace));
  });
}

export const apply = (objects, options = {}, connection = plane.connection) =>
  applyManifests(connection, objects, { fieldManager: "deploy", namespace, ...options });
export const sync = (objects, options, connection) =>
  apply(objects, { applySet: "shop", ...options }, connection);
export const widget = (spec, version = "v1") =>
  object(`${group}/${version}`, "Widget", "w", { spec });
export const client = async (kind, inside = namespace) => {
  const resource = await plane.connection.discovery.resourceFor(kind);
  return plane.connection.client(resource, inside);
};
export const namesOf = async (kind, inside) =>
  (await (await client(kind, inside)).list()).items.map(({ metadata }) => metadata.name);
/** A connection that calls `see` before each request. */
export const watched = (see) =>
  plane.connection.with({
    middleware: [async (request, next) => (await see(request), next(request))],
  });

export function kubectl(args, items) {
  const cache = join(dirname(plane.kubeconfigPath), "cache");
  const flags = [`--kubeconfig=${plane.kubeconfigPath}`, `--cache-dir=${cache}`, `-n=${namespace}`];
  return spawnSync(plane.binaries.kubectl, [...flags, ...args], {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    env: { ...process.env, KUBECTL_APPLYSET: "true" },
    encoding: "utf8",
  });
}
