import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { apiInNamespace } from "./api.js";
import { HOLD, pod } from "./rows/row.js";
import { connectTo, startFake } from "./servers.js";

const referenceTo = ({ metadata: { name, uid } }, more) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  name,
  uid,
  ...more,
});
const blocking = (owner) => referenceTo(owner, { blockOwnerDeletion: true });

/** Each script builds a family of ConfigMaps. `becomes` shows each with its owners, and `!` once deleted. */
const rows = {
  async "deletes dependents, and theirs"({ make, remove, becomes }) {
    await make("c", [referenceTo(await make("b", [referenceTo(await make("a"))]))]);
    await make("other");
    await remove("a");
    await becomes("other");
  },
  async "keeps a dependent until its last owner goes"({ make, remove, becomes }) {
    await make("c", [referenceTo(await make("a")), referenceTo(await make("b"))]);
    await remove("a");
    await becomes("b", "c<b");
    await remove("b");
    await becomes();
  },
  async "deletes an object whose owner is absent or has another uid"({ make, becomes }) {
    const owner = await make("a");
    await make("b", [referenceTo(owner, { uid: "earlier" })]);
    await make("c", [referenceTo(owner, { uid: "never", name: "never" })]);
    await becomes("a");
  },
  async "leaves an object whose owner's kind is unknown"({ make, becomes }) {
    await make("a", [{ apiVersion: "none.example.com/v1", kind: "Nothing", name: "x", uid: "x" }]);
    await make("b", [{ apiVersion: "v1", kind: "ConfigMap", name: "y", uid: "y" }]);
    await becomes("a<x");
  },
  async "waits for the owner's own finalizer"({ make, remove, release, becomes }) {
    await make("b", [referenceTo(await make("a", [], HOLD))]);
    await remove("a");
    await becomes("a!", "b<a");
    await release("a");
    await becomes();
  },
  async "only marks a dependent that has a finalizer"({ make, remove, becomes }) {
    await make("b", [blocking(await make("a"))], HOLD);
    await remove("a");
    await becomes("b!<a");
  },
  async "orphans dependents"({ make, remove, becomes }) {
    await make("b", [referenceTo(await make("a"))]);
    await remove("a", "Orphan");
    await becomes("b");
  },
  async "holds an owner in the foreground for blocking dependents, at any depth"({
    make,
    remove,
    release,
    becomes,
  }) {
    const owner = await make("a");
    await make("c", [blocking(await make("b", [blocking(owner)]))], HOLD);
    await make("d", [referenceTo(owner)], HOLD);
    await remove("a", "Foreground");
    await becomes("a!", "b!<a", "c!<b", "d!<a");
    await release("c");
    await becomes("d!<a");
  },
  async "spares a dependent with another owner in the foreground"({ make, remove, becomes }) {
    await make("c", [blocking(await make("a")), blocking(await make("b"))]);
    await remove("a", "Foreground");
    await becomes("b", "c<b");
  },
  async "breaks a cycle in the foreground"({ make, maps, remove, becomes }) {
    const dependent = await make("b", [blocking(await make("a"))]);
    await maps.merge({ metadata: { ownerReferences: [blocking(dependent)] } });
    await remove("a", "Foreground");
    await becomes();
  },
  async "empties a deleted namespace, and then removes it"({ make, client, namespace, becomes }) {
    await make("a");
    await client("namespaces").delete(undefined, { name: namespace });
    await becomes();
    await disappears(client("namespaces"), namespace);
  },
  async "keeps a deleted claim until no pod on a node has it"({ client, pods }) {
    const claims = client("persistentvolumeclaims");
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    for (const name of ["a", "unused"]) await claims.given({ metadata: { name }, spec });
    const volumes = [{ name: "v", persistentVolumeClaim: { claimName: "a" } }];
    await pods.given(pod({ nodeName: "node", volumes }));
    await claims.deleteAll();
    await disappears(claims, "unused");
    expect((await claims.get()).body.metadata.finalizers).toEqual(["kubernetes.io/pvc-protection"]);
    await pods.delete({ gracePeriodSeconds: 0 });
    await disappears(claims, "a");
  },
  async "keeps a deleted volume while it is bound"({ client }) {
    const volumes = client("persistentvolumes");
    const spec = {
      accessModes: ["ReadWriteOnce"],
      capacity: { storage: "1Gi" },
      hostPath: { path: "/a" },
    };
    const enter = (phase) => volumes.merge({ status: { phase } }, { sub: "status" });
    await volumes.given({ spec });
    await enter("Bound");
    await volumes.delete();
    expect((await enter("Released")).code).toBe(200);
    await disappears(volumes, volumes.name);
  },
};

const PATIENCE = { timeout: 40_000 };

const disappears = (client, name) =>
  vi.waitFor(async () => expect((await client.get({ name })).code).toBe(404), PATIENCE);

function suite(connect) {
  Object.entries(rows).forEach(([title, script], index) =>
    test.concurrent(title, async () => {
      const api = await apiInNamespace(connect(), `family-${index}`);
      const { maps } = api;
      const describeOne = ({ metadata: { name, deletionTimestamp, ownerReferences = [] } }) =>
        [name + (deletionTimestamp ? "!" : ""), ...ownerReferences.map((owner) => owner.name)].join(
          "<",
        );
      const family = async () => (await maps.list()).body.items.map(describeOne);
      await script({
        ...api,
        make: (name, ownerReferences, more) =>
          maps.given({ metadata: { name, ownerReferences, ...more } }),
        async remove(name, propagationPolicy) {
          await collectorHasCaughtUp(maps);
          await maps.delete({ propagationPolicy }, { name });
        },
        release: (name) => maps.merge({ metadata: { finalizers: null } }, { name }),
        becomes: (...names) =>
          vi.waitFor(async () => expect(await family()).toEqual(names), PATIENCE),
      });
    }),
  );
}

/** The real collector knows only the dependents that its watch has brought it. */
async function collectorHasCaughtUp(maps) {
  const ownerReferences = [
    { apiVersion: "v1", kind: "ConfigMap", name: "absent", uid: crypto.randomUUID() },
  ];
  await maps.given({ metadata: { name: "probe", ownerReferences } });
  await disappears(maps, "probe");
}

describe("the fake's garbage collector", () =>
  suite(() => startFake({ garbageCollection: true }).connection));

const controllerManager = [
  "--controllers=garbage-collector-controller,namespace-controller,persistentvolumeclaim-protection-controller,persistentvolume-protection-controller",
];

describeWithPlane("the real garbage collector", { controllerManager }, (plane) => {
  let connection;
  beforeAll(async () => void (connection = await connectTo(plane)));
  afterAll(() => connection?.close());
  suite(() => connection);
});
