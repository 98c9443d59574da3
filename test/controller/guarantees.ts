import {
  condition,
  controllerReference,
  generationChanged,
  NotOwnedError,
} from "kubeloom/controller";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, services } from "kubeloom/kubernetes/core/v1";
import { describe, expect, onTestFinished, test } from "vitest";
import { newNamespace } from "../support/cluster.js";
import { recordingLogger } from "../support/recorders.js";
import {
  delayAnswers,
  delayWatches,
  eventually,
  gate,
  manage,
  mapping,
  mappings,
} from "./support.js";

/** What controllers promise that depends on how a server behaves. The fake and a real one run these alike. */
export function guarantees(connect, { lagMs, real }) {
  async function setUp(...middleware) {
    const logger = recordingLogger();
    const writes = [];
    const count = (request, next) => {
      if (request.method !== "GET") writes.push(request);
      return next(request);
    };
    const connection = await connect({ logger, middleware: [count, ...middleware] });
    const other = await connect({ fieldManager: "other" });
    onTestFinished(() => Promise.all([connection.close(), other.close()]));
    const namespace = await newNamespace(other);
    return {
      ...manage(connection, { cache: { namespace } }),
      connection,
      namespace,
      writes,
      logs: logger.lines,
      own: new Clientset(connection),
      client: other.client(mappings, namespace),
      maps: other.client(configMaps, namespace),
      serviceClient: other.client(services, namespace),
    };
  }

  const ready = (object, message) => ({
    conditions: [condition(object, { type: "Ready", status: true, reason: "Done", message })],
  });

  describe("reading its own writes", () => {
    test(`children by generateName are not made twice while events lag by ${lagMs} ms`, async () => {
      const { manager, start, own, namespace, client, maps } = await setUp(delayWatches(lagMs));
      const { lister } = new SharedInformerFactory(manager.cache).core.v1.configMaps();
      const settled = new Set();
      manager
        .controller(mappings, { concurrency: 3 })
        .owns(configMaps)
        .reconcile(async (object) => {
          const { name } = object.metadata;
          if (lister.list({ parent: name }).length > 0) return void settled.add(name);
          const ownerReferences = [controllerReference(object)];
          await own.coreV1.configMaps(namespace).create({
            metadata: { generateName: "child-", labels: { parent: name }, ownerReferences },
          });
          if (name === "a") throw new Error("retry at once");
          return { requeueAfterMs: 1 };
        });
      for (const name of ["a", "b", "c"]) await client.create(mapping(name));
      void start();
      await eventually(() => expect(settled.size).toBe(3));
      expect((await maps.list({ labelSelector: "parent" })).items).toHaveLength(3);
    });

    test("a write that is still on its way when the reconcile fails is not made twice", async () => {
      const { manager, start, own, namespace, client, maps } = await setUp(
        delayWatches(100),
        delayAnswers(50),
      );
      const settled = gate();
      manager
        .controller(mappings)
        .owns(configMaps)
        .reconcile(async (object, { listOwned }) => {
          if ((await listOwned(configMaps)).length > 0) return settled.open();
          const metadata = { generateName: "a-", ownerReferences: [controllerReference(object)] };
          const creating = own.coreV1.configMaps(namespace).create({ metadata });
          await Promise.all([creating, Promise.reject(new Error("failed"))]);
        });
      await client.create(mapping("a"));
      void start();
      await settled;
      expect((await maps.list()).items).toHaveLength(1);
    });

    test("applyStatus undoes what the same reconcile wrote through a client", async () => {
      const { manager, start, connection, namespace, client } = await setUp();
      const done = gate();
      let calls = 0;
      manager.controller(mappings).reconcile(async (object, { applyStatus }) => {
        if (++calls === 2) {
          const status = ready(object, "busy");
          await connection.client(mappings, namespace).patchStatus("a", { status });
        }
        await applyStatus(ready(object, "done"));
        return calls === 1 ? { requeueAfterMs: 0 } : done.open();
      });
      await client.create(mapping("a"));
      void start();
      await done;
      expect((await client.get("a")).status.conditions[0].message).toBe("done");
    });

    test("one object's reconcile sees what another's wrote, and updates never conflict", async () => {
      const { manager, start, own, namespace, client, maps, logs } = await setUp(delayWatches(50));
      const { lister } = new SharedInformerFactory(manager.cache).core.v1.configMaps();
      await maps.create({ metadata: { name: "tally" }, data: { count: "0" } });
      manager.controller(mappings, { concurrency: 1 }).reconcile(async () => {
        const tally = lister.namespace(namespace).get("tally");
        const data = { count: String(Number(tally.data.count) + 1) };
        await own.coreV1.configMaps(namespace).update({ ...tally, data });
      });
      for (const name of "abcde") await client.create(mapping(name));
      void start();
      await eventually(async () => expect((await maps.get("tally")).data.count).toBe("5"));
      expect(logs).toEqual([]);
    });

    const held = { finalizers: ["example.com/hold"] };
    test.for([
      { write: "a delete", act: (maps) => maps.delete("x") },
      {
        write: "a collection delete",
        act: (maps) => maps.deleteCollection({ labelSelector: "in" }),
      },
      {
        write: "a delete that a finalizer holds",
        metadata: held,
        act: (maps) => maps.delete("x"),
        shows: { metadata: { deletionTimestamp: expect.any(String) } },
      },
      {
        write: "a collection delete that a finalizer holds",
        metadata: held,
        act: (maps) => maps.deleteCollection({ labelSelector: "in" }),
        shows: { metadata: { deletionTimestamp: expect.any(String) } },
      },
      {
        write: "the removal of the last finalizer",
        metadata: held,
        act: async (maps) => {
          await maps.delete("x");
          await maps.patch("x", { metadata: { finalizers: null } });
        },
      },
      {
        write: "a delete and a new create",
        act: async (maps) => {
          await maps.delete("x");
          await maps.create({ metadata: { name: "x", labels: { in: "yes" } }, data: { new: "" } });
        },
        shows: { data: { new: "" } },
      },
      {
        write: "a write that changes nothing",
        act: (maps) => maps.patch("x", { metadata: { labels: { in: "yes" } } }),
        shows: { metadata: { name: "x" } },
      },
      {
        write: "a write that leaves the label selector",
        act: (maps) => maps.patch("x", { metadata: { labels: null } }),
      },
      {
        write: "writes outside the selectors",
        act: async (maps) => {
          await maps.create({ metadata: { name: "unlabelled" } });
          await maps.create({ metadata: { name: "hidden", labels: { in: "yes" } } });
        },
        shows: { metadata: { name: "x" } },
      },
    ])("the next reconcile sees $write", async ({ metadata, act, shows }) => {
      const { manager, start, own, namespace, client, maps } = await setUp(delayWatches(100));
      const scope = { labelSelector: "in", fieldSelector: "metadata.name!=hidden" };
      const { lister } = manager.cache.informer(configMaps, scope);
      await maps.create({ metadata: { name: "x", labels: { in: "yes" }, ...metadata } });
      await client.create(mapping("a"));
      const seen = gate();
      let calls = 0;
      manager.controller(mappings).reconcile(async () => {
        if (calls++ > 0) return seen.open(lister.list());
        await act(own.coreV1.configMaps(namespace));
        return { requeueAfterMs: 0 };
      });
      void start();
      expect(await seen).toMatchObject(shows ? [shows] : []);
    });

    test("a cached read sees the same reconcile's writes, also through a subresource", async () => {
      const { manager, start, own, namespace, client } = await setUp(delayWatches(100));
      const seen = gate();
      manager
        .controller(mappings)
        .reads(deployments)
        .reconcile(async (_, { get, list }) => {
          await own.appsV1.deployments(namespace).create(deployment("web", { cpu: "1" }));
          const listed = await list(deployments);
          await own.appsV1.deployments(namespace).patchScale("web", { spec: { replicas: 2 } });
          seen.open([listed.length, (await get(deployments, "web")).spec.replicas]);
        });
      await client.create(mapping("a"));
      void start();
      expect(await seen).toEqual([1, 2]);
    });
  });

  describe.for([
    { order: "answer first", middleware: delayWatches(20) },
    { order: "event first", middleware: delayAnswers(20) },
  ])("its own status write, $order", ({ middleware }) => {
    const writers = {
      updateStatus: (client, object, status) => client.updateStatus({ ...object, status }),
      patchStatus: (client, object, status) => client.patchStatus("a", { status }),
      applyStatus: (_client, _object, status, context) => context.applyStatus(status),
      async "an apply that only removes"(_client, object, status, context) {
        const busy = condition(object, { type: "Progressing", status: true, reason: "Working" });
        await context.applyStatus({ conditions: [...status.conditions, busy] });
        await context.applyStatus(status);
      },
    };
    test.for(
      Object.keys(writers).flatMap((by) => [
        [by, "loop"],
        [by, "bypass the backoff"],
      ]),
    )("by %s does not %s", async ([by, fault]) => {
      const { manager, start, connection, namespace, client } = await setUp(middleware);
      const calls = [];
      const backoff = { initialMs: 600_000, maxMs: 600_000 };
      manager.controller(mappings, { backoff }).reconcile(async (object, context) => {
        calls.push(object.metadata.name);
        if (object.metadata.name !== "a") return;
        const status = ready(object, `call ${calls.length}`);
        await writers[by](connection.client(mappings, namespace), object, status, context);
        if (fault !== "loop") throw new Error("failed");
      });
      await client.create(mapping("a"));
      void start();
      await client.waitFor("a", ({ status }) => status?.conditions.length === 1);
      // Events keep their order, so a second reconcile of `a` would come before these.
      for (const name of ["b", "c"]) {
        await client.create(mapping(name));
        await eventually(() => expect(calls).toContain(name));
      }
      expect(calls).toEqual(["a", "b", "c"]);
      await client.patchStatus("a", { status: { conditions: [] } });
      await eventually(() => expect(calls).toEqual(["a", "b", "c", "a"]));
    });

    test("that changes nothing does not hide someone else's", async () => {
      const { manager, start, connection, namespace, client } = await setUp(middleware);
      const seen = [];
      manager.controller(mappings).reconcile(async (object) => {
        seen.push(object.status?.conditions[0].message);
        if (seen.length > 1) return;
        await client.patchStatus("a", { status: ready(object, "theirs") });
        await connection.client(mappings, namespace).patchStatus("a", { status: {} });
      });
      await client.create(mapping("a"));
      void start();
      await eventually(() => expect(seen).toEqual([undefined, "theirs"]));
    });
  });

  describe("a finalizer", () => {
    test("is put back when someone strips it, though the generation stays", async () => {
      const { manager, start, client } = await setUp();
      const reconciled = gate();
      manager
        .controller(mappings, { predicate: generationChanged })
        .finalizer("example.com/a", () => {})
        .reconcile(() => reconciled.open());
      await client.create(mapping("a"));
      void start();
      await reconciled;
      await client.patch("a", { metadata: { finalizers: null } });
      await eventually(async () => {
        expect((await client.get("a")).metadata.finalizers).toEqual(["example.com/a"]);
      });
    });

    test("is added and removed without undoing any of 20 concurrent edits", async () => {
      const { manager, start, client } = await setUp(delayWatches(30));
      const cleaned = new Set();
      const unguarded = [];
      manager
        .controller(mappings, { concurrency: 4 })
        .finalizer("example.com/ours", async ({ metadata }) => {
          cleaned.add(metadata.name);
          await client.patch(metadata.name, { metadata: { labels: { during: "clean-up" } } });
        })
        .reconcile(({ metadata }) => {
          if (!metadata.finalizers.includes("example.com/ours")) unguarded.push(metadata.name);
        });
      void start();
      await manager.elected;
      const names = Array.from({ length: 20 }, (_, index) => `m${index}`);
      const outcomes = names.map(async (name) => {
        await client.create(mapping(name, { finalizers: ["example.com/first"] }));
        const edits = [
          { op: "add", path: "/metadata/finalizers/-", value: "example.com/theirs" },
          { op: "replace", path: "/spec/port", value: 81 },
        ];
        await client.patch(name, edits, { type: "json" });
        await client.waitFor(name, ({ metadata }) => metadata.finalizers.length === 3);
        await client.delete(name);
        return client.waitFor(name, ({ metadata }) => metadata.finalizers.length < 3);
      });
      for (const object of await Promise.all(outcomes)) {
        expect(object).toMatchObject({
          metadata: {
            finalizers: ["example.com/first", "example.com/theirs"],
            labels: { during: "clean-up" },
          },
          spec: { port: 81 },
        });
      }
      expect([cleaned.size, unguarded]).toEqual([20, []]);
    });
  });

  describe("applyOwned", () => {
    const service = (name, port) => ({
      metadata: { name },
      spec: { selector: { app: name }, ports: [{ name: `p${port}`, port }] },
    });

    // The fake does not know that the names of a Service's ports must differ.
    test.runIf(real)(
      "takes back a port whose number was edited, and can still change it later",
      async () => {
        const { manager, start, client, serviceClient } = await setUp();
        manager
          .controller(mappings)
          .owns(services)
          .reconcile(async ({ spec }, { applyOwned }) => {
            await applyOwned(services, service("a", spec.port));
          });
        const ports = (...wanted) =>
          serviceClient.waitFor(
            "a",
            ({ spec }) => spec.ports.map(({ port }) => port).join() === wanted.join(),
            { timeoutMs: 20_000 },
          );
        await client.create(mapping("a"));
        void start();
        await ports(80);
        await serviceClient.patch("a", { spec: { ports: [{ name: "p80", port: 81 }] } });
        await ports(80);
        await client.patch("a", { spec: { port: 90 } });
        const { metadata } = await ports(90);
        expect(metadata.managedFields.map((entry) => entry.manager)).toEqual(["test/mapping"]);
      },
    );

    test.for([
      { holder: "has no controller", owners: () => [] },
      {
        holder: "is controlled by Mapping b",
        owners: (b) => [controllerReference(b)],
      },
    ])("refuses a child that $holder, even before the cache has it", async ({ holder, owners }) => {
      const { manager, start, client, maps } = await setUp(delayWatches(200));
      const b = await client.create(mapping("b"));
      const outcome = gate();
      manager
        .controller(mappings)
        .owns(configMaps)
        .reconcile(async (object, { applyOwned }) => {
          if (object.metadata.name !== "a") return;
          const theirs = await maps.create({ metadata: { name: "x", ownerReferences: owners(b) } });
          const child = { metadata: { name: "x" }, data: { ours: "" } };
          outcome.open([theirs, await applyOwned(configMaps, child).catch((error) => error)]);
        });
      await client.create(mapping("a"));
      void start();
      const [theirs, error] = await outcome;
      expect(error).toBeInstanceOf(NotOwnedError);
      expect(error.message).toContain(holder);
      expect(await maps.get("x")).toEqual(theirs);
    });

    test.for([
      { values: "as given", cpu: "500m", applies: 1 },
      { values: "normalised", cpu: "0.5", applies: 2 },
    ])("stops writing once the child matches, with values $values", async ({ cpu, applies }) => {
      const { manager, start, client, writes } = await setUp();
      const versions = new Set();
      let calls = 0;
      manager
        .controller(mappings)
        .owns(deployments)
        .reconcile(async (object, context) => {
          const child = await context.applyOwned(deployments, deployment("web", { cpu }));
          await context.applyStatus(ready(object, "applied"));
          versions.add(child.metadata.resourceVersion);
          calls++;
          return { requeueAfterMs: 5 };
        });
      await client.create(mapping("a"));
      void start();
      await eventually(() => expect(calls).toBeGreaterThan(10));
      const sent = (part) => writes.filter(({ path }) => path.includes(part)).length;
      expect([sent("/deployments/"), sent("/status"), versions.size]).toEqual([applies, 1, 1]);
    });
  });
}

function deployment(name, requests) {
  const labels = { app: name };
  const env = [
    { name: "B", value: "1" },
    { name: "A", value: "2" },
  ];
  const container = {
    name,
    image: "web",
    args: ["-v"],
    env,
    ports: [{ containerPort: 80 }],
    resources: { requests },
  };
  return {
    metadata: { name, labels },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}
