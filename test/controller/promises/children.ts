import { condition, controllerOf, controllerReference, NotOwnedError } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, events, secrets } from "kubeloom/kubernetes/core/v1";
import { describe, expect, test } from "vitest";
import { eventually, gate } from "../support.js";
import { apps, decoded, deployment, newScene } from "./scene.js";

const metadata = { name: "a" };
const NEVER = { initialMs: 600_000, maxMs: 600_000 };

/** Creating once, adopting, recreating and pruning children, and showing failures. */
export function children(connect) {
  /** An operator whose `run(act)` is one reconcile of `a`, and gives what `act` returns or throws. */
  async function driven(declare = (builder) => builder) {
    const scene = await newScene(connect);
    const owner = await scene.client.create({ metadata, spec: {} });
    let [pending, enqueue] = [];
    await scene.operate((manager) =>
      declare(manager.controller(apps, { backoff: NEVER }))
        .source((given) => (enqueue = given))
        .reconcile(async (object, context) => {
          const [act, outcome] = pending ?? [];
          pending = undefined;
          outcome?.open(await act(context, object).catch((error) => error));
        }),
    );
    const run = (act) => {
      pending = [act, gate()];
      enqueue(owner);
      return pending[1];
    };
    const names = async (kind) =>
      (await scene.of(kind).list()).items.map((each) => each.metadata.name);
    return { ...scene, owner, run, names };
  }
  const owning = (...kinds) =>
    driven((builder) => kinds.reduce((all, kind) => all.owns(kind), builder));
  const map = (name, data) => ({ metadata: { name }, data });

  describe("createOwned", () => {
    const password = (value, options) => async (context) =>
      context.createOwned(secrets, { metadata, stringData: { value } }, options);

    test.for([
      { cache: "is current", declare: (builder) => builder.owns(secrets) },
      { cache: "is stale", declare: (builder) => builder.owns(secrets), hold: true },
      {
        cache: "cannot see it",
        declare: (builder) => builder.owns(secrets, { labelSelector: "x" }),
      },
      { cache: "is absent", declare: undefined },
    ])("makes a child once when the cache $cache", async ({ declare, hold }) => {
      const { run, network, of } = await driven(declare);
      if (hold) network.hold("secrets");
      const first = await run(password("first"));
      expect(await run(password("second"))).toEqual(first);
      expect([decoded(await of(secrets).get("a")), network.writes.length]).toEqual([
        { value: "first" },
        1,
      ]);
    });

    test("two calls at once, and one whose answer is lost, agree on one value", async () => {
      const { run, network } = await owning(secrets);
      network.loseAnswer("secrets");
      expect(await run(password("first"))).toMatchObject({ name: "ConnectionError" });
      const both = await run((context) =>
        Promise.all([password("2")(context), password("3")(context)]),
      );
      expect(both.map(decoded)).toEqual([{ value: "first" }, { value: "first" }]);
    });

    test("a later apply leaves the value alone", async () => {
      const { run } = await owning(secrets);
      await run(password("first"));
      const labelled = { metadata: { name: "a", labels: { a: "b" } } };
      expect(decoded(await run(({ applyOwned }) => applyOwned(secrets, labelled)))).toEqual({
        value: "first",
      });
    });

    test("returns an orphan as it is, adopts it if asked, and refuses another's", async () => {
      const { run, of, client, owner } = await owning(secrets);
      const orphan = await of(secrets).create({ metadata, stringData: { value: "old" } });
      expect(await run(password("new"))).toEqual(orphan);
      const adopted = await run(password("new", { adopt: true }));
      expect([decoded(adopted), controllerOf(adopted).uid]).toEqual([
        { value: "old" },
        owner.metadata.uid,
      ]);
      const ownerReferences = [
        controllerReference(await client.create({ metadata: { name: "b" } })),
      ];
      await of(secrets).create({ metadata: { name: "b", ownerReferences } });
      const theirs = { metadata: { name: "b" } };
      expect(
        await run(({ createOwned }) => createOwned(secrets, theirs, { adopt: true })),
      ).toBeInstanceOf(NotOwnedError);
    });
  });

  describe("adopt", () => {
    const adopt = (kind, object) => (context) => context.applyOwned(kind, object, { adopt: true });
    const variables = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });

    test.for([
      { maker: "helm", make: (client, object) => client.create(object, { fieldManager: "helm" }) },
      {
        maker: "a restore",
        make: (client, object) => client.create(object, { fieldManager: "restorer" }),
      },
      {
        maker: "kubectl",
        make: (client, object) => client.apply(object, { fieldManager: "kubectl" }),
      },
    ])(
      "takes over what $maker made with its fields, and leaves others' additions",
      async ({ make }) => {
        const { run, of } = await owning(deployments);
        const made = deployment("a", { replicas: 3 }, variables("BOTH", "OLD"));
        const annotations = { "helm.sh/resource-policy": "keep" };
        await make(of(deployments), { ...made, metadata: { name: "a", annotations } });
        const containers = [{ name: "app", ...variables("THEIRS") }];
        await of(deployments).apply(
          { metadata, spec: { template: { spec: { containers } } } },
          { fieldManager: "injector" },
        );
        const summary = ({ metadata, spec }) => [
          spec.template.spec.containers[0].env.map(({ name }) => name).sort(),
          spec.replicas,
          metadata.annotations,
        ];
        const adopted = await run(adopt(deployments, deployment("a", {}, variables("BOTH"))));
        expect(summary(adopted)).toEqual([["BOTH", "THEIRS"], 3, annotations]);
        expect(summary(await run(adopt(deployments, deployment("a"))))).toEqual([
          ["THEIRS"],
          3,
          annotations,
        ]);
      },
    );

    test.for([
      {
        other: "filled in an empty map",
        write: (maps) => maps.patch("a", { data: { theirs: "1" } }),
      },
      {
        other: "applies a value that we give too",
        write: (maps) => maps.apply(map("a", { ours: "1", theirs: "1" }), { fieldManager: "twin" }),
      },
    ])("keeps the fields of someone who $other", async ({ write }) => {
      const { run, of } = await owning(configMaps);
      await of(configMaps).create({ metadata }, { fieldManager: "helm" });
      await write(of(configMaps));
      expect((await run(adopt(configMaps, map("a", { ours: "1" })))).data).toEqual({
        ours: "1",
        theirs: "1",
      });
    });

    test("keeps a Secret's values, and takes away an account that is not given", async () => {
      const { run, of } = await owning(secrets, deployments);
      const helm = { fieldManager: "helm" };
      await of(secrets).create({ metadata, stringData: { host: "old", password: "p" } }, helm);
      await of(deployments).apply(
        deployment("a", {}, {}, { serviceAccountName: "powerful" }),
        helm,
      );
      const secret = await run(adopt(secrets, { metadata, stringData: { host: "new" } }));
      expect(decoded(secret)).toEqual({ host: "new", password: "p" });
      expect(JSON.stringify((await run(adopt(deployments, deployment("a")))).spec)).not.toContain(
        "powerful",
      );
    });

    test("never takes what another controls", async () => {
      const { run, of, client } = await owning(configMaps);
      const ownerReferences = [
        controllerReference(await client.create({ metadata: { name: "b" } })),
      ];
      const theirs = await of(configMaps).create({ metadata: { name: "a", ownerReferences } });
      expect(await run(adopt(configMaps, map("a", { a: "1" })))).toBeInstanceOf(NotOwnedError);
      expect(await of(configMaps).get("a")).toEqual(theirs);
    });

    test("does not take back an orphan for an owner that only the cache still has", async () => {
      const { run, of, client, network } = await owning(configMaps);
      const outcome = await run(async (context) => {
        await adopt(configMaps, map("a"))(context);
        network.hold("apps");
        await client.delete("a", { propagationPolicy: "Orphan" });
        await client.waitForDeletion("a");
        return adopt(configMaps, map("a", { a: "1" }))(context);
      });
      expect(outcome.message).toContain("is being deleted");
      expect((await of(configMaps).get("a")).metadata.ownerReferences).toBeUndefined();
    });
  });

  describe("recreate", () => {
    const job =
      (image, options, restartPolicy = "Never") =>
      (context) => {
        const spec = { template: { spec: { restartPolicy, containers: [{ name: "a", image }] } } };
        return context.applyOwned(jobs, { metadata, spec }, options);
      };

    test("replaces a child whose change is refused as immutable, and only if asked", async () => {
      const { run, of } = await owning(jobs);
      const { uid } = (await run(job("1"))).metadata;
      expect(await run(job("2"))).toMatchObject({ reason: "Invalid" });
      expect((await of(jobs).get("a")).metadata.uid).toBe(uid);
      const replaced = await run(job("2", { recreate: true }));
      expect(replaced.spec.template.spec.containers[0].image).toBe("2");
      expect(await run(job("2", { recreate: true }))).toEqual(replaced);
    });

    test("keeps the old child if the server would refuse the new one", async () => {
      const { run, of } = await owning(jobs);
      const old = await run(job("1"));
      expect(await run(job("2", { recreate: true }, "Always"))).toMatchObject({
        reason: "Invalid",
      });
      expect(await of(jobs).get("a")).toEqual(old);
    });
  });

  describe("pruneOwned", () => {
    test("deletes only what this controller made for this owner and no longer asks for", async () => {
      const { run, of, owner, names } = await driven((builder) =>
        builder.owns(configMaps, { labelSelector: "selected" }).owns(secrets),
      );
      const ownerReferences = [controllerReference(owner)];
      const theirs = (name) =>
        of(configMaps).apply(
          { metadata: { name, ownerReferences } },
          { fieldManager: "test/other" },
        );
      await run(async ({ applyOwned, createOwned }) => {
        for (const name of ["kept", "dropped", "shared"]) await applyOwned(configMaps, map(name));
        await createOwned(secrets, { metadata });
      });
      await Promise.all([theirs("shared"), theirs("theirs"), of(configMaps).create(map("users"))]);
      const prune = (...kinds) =>
        run(async ({ applyOwned, pruneOwned }) => {
          void applyOwned(configMaps, map("kept"));
          return (await pruneOwned(...kinds)).map(
            ({ kind, metadata }) => `${kind} ${metadata.name}`,
          );
        });
      expect(await prune(configMaps)).toEqual(["ConfigMap dropped"]);
      expect(await prune()).toEqual(["Secret a"]);
      expect(await names(configMaps)).toEqual(["kept", "shared", "theirs", "users"]);
    });

    test("goes on while the kind cannot be listed, and finds the strays once it can", async () => {
      const scene = await newScene(connect);
      const labels = { selected: "" };
      await scene.client.create({ metadata, spec: { wanted: true } });
      await scene.operate((manager) =>
        manager
          .controller(apps, { backoff: NEVER })
          .owns(configMaps, { labelSelector: labels })
          .reconcile(async ({ spec }, { applyOwned, pruneOwned, applyStatus }) => {
            if (spec.wanted) await applyOwned(configMaps, { metadata: { name: "a", labels } });
            else await pruneOwned();
            await applyStatus({ seen: `${spec.wanted}` });
          }),
      );
      await scene.client.waitFor("a", ({ status }) => status);
      await scene.calm(100);
      const heal = scene.network.fail("configmaps");
      await eventually(() => expect(scene.logs).not.toEqual([]));
      await scene.client.patch("a", { spec: { wanted: false } });
      await scene.client.waitFor("a", ({ status }) => status.seen === "false");
      const ownerReferences = [controllerReference(await scene.client.get("a"))];
      const stray = { metadata: { name: "stray", ownerReferences } };
      await scene.of(configMaps).apply(stray, { fieldManager: "test/app" });
      heal();
      await eventually(async () => expect((await scene.of(configMaps).list()).items).toEqual([]));
    });

    test.for([
      {
        reason: "a child's write failed",
        act: ({ applyOwned }) => applyOwned(configMaps, map("No name")).catch(() => {}),
      },
      {
        reason: "the spec has changed unseen",
        act: (_, { network, client }) => (
          network.hold("apps"),
          client.patch("a", { spec: { new: 1 } })
        ),
      },
      {
        reason: "the child was replaced unseen",
        async act(_, { network, of }) {
          network.hold("configmaps");
          await of(configMaps).delete("a");
          await of(configMaps).create(map("a"));
        },
      },
      {
        reason: "the child was orphaned unseen",
        act: (_, { network, of }) => (
          network.hold("configmaps"),
          of(configMaps).patch("a", { metadata: { ownerReferences: null } })
        ),
      },
    ])("deletes nothing if $reason", async ({ act }) => {
      const scene = await owning(configMaps);
      await scene.run(({ applyOwned }) => applyOwned(configMaps, map("a")));
      const pruned = await scene.run(async (context) => {
        await context.listOwned(configMaps);
        await act(context, scene);
        return context.pruneOwned();
      });
      expect([pruned, await scene.names(configMaps)]).toEqual([[], ["a"]]);
    });
  });

  describe("a failure", () => {
    const onError = (object, { message }, { applyStatus }) =>
      applyStatus({
        conditions: [
          condition(object, { type: "Ready", status: false, reason: "Failed", message }),
        ],
      });

    test.for([
      {
        failure: "a throw",
        fail: () => Promise.reject(new TypeError("hunter2")),
        says: "TypeError",
      },
      {
        failure: "a refusal",
        fail: ({ applyOwned }) => applyOwned(configMaps, map("a", { "hunter2 ": "" })),
        says: "Invalid for ConfigMap (data)",
      },
      { failure: "a hang", fail: (_, stuck) => stuck, says: "TimeoutError", timeoutMs: 1000 },
    ])(
      "by $failure shows as an Event with no secret, and a condition beside the rest",
      async (row) => {
        const { client, of, operate, calm, reconciles } = await newScene(connect);
        const [stuck, earlier] = [gate(), { type: "Backed", status: "True" }];
        const kept = { seen: "yes", members: ["m"], failing: { a: "b" } };
        await client.create({ metadata, spec: {} });
        await operate((manager) =>
          manager
            .controller(apps, { backoff: NEVER, timeoutMs: row.timeoutMs })
            .onError(onError)
            .reconcile(({ spec }, context) =>
              spec.broken
                ? row.fail(context, stuck)
                : context.applyStatus({
                    ...kept,
                    conditions: [earlier, { type: "Ready", status: "True" }],
                  }),
            ),
        );
        await client.waitFor("a", ({ status }) => status);
        await client.patch("a", { spec: { broken: true } });
        const { status } = await client.waitFor(
          "a",
          ({ status }) => status.conditions[1].status === "False",
        );
        expect(status).toEqual({
          ...kept,
          conditions: [earlier, expect.objectContaining({ reason: "Failed" })],
        });
        const [event] = await eventually(async () => {
          const { items } = await of(events).list();
          return (expect(items).toHaveLength(1), items);
        });
        expect(event).toMatchObject({
          type: "Warning",
          reason: "ReconcileFailed",
          message: expect.stringContaining(row.says),
        });
        expect(event.message).not.toContain("hunter2");
        stuck.open();
        await calm(100);
        expect(reconciles.filter(({ outcome }) => outcome === "error")).toHaveLength(1);
      },
    );

    test("of a clean-up shows too, also when onError fails", async () => {
      const { client, of, operate, logs } = await newScene(connect);
      await client.create({ metadata: { name: "a", finalizers: ["example.com/a"] } });
      await client.delete("a");
      await operate((manager) =>
        manager
          .controller(apps, { backoff: NEVER })
          .onError((_, error) => Promise.reject(new Error(`after ${error.message}`)))
          .finalizer("example.com/a", () => Promise.reject("text")),
      );
      await eventually(async () =>
        expect((await of(events).list()).items).toMatchObject([{ reason: "CleanUpFailed" }]),
      );
      expect(logs.at(-1)).toMatchObject({
        message: "onError failed too",
        err: { message: "after text" },
      });
    });
  });
}
