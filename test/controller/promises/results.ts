import { condition, controllerReference } from "kubeloom/controller";
import { deployments, statefulSets } from "kubeloom/kubernetes/apps/v1";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { networkPolicies } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { expect, test } from "vitest";
import { eventually, gate } from "../support.js";
import { apps, decoded, deployment, newScene } from "./scene.js";

/** What you apply is what results. */
export function results(connect) {
  /** Runs each step as one reconcile of `a`, with `release` in place of a step to start a new operator. */
  async function inTurn(steps, owns = []) {
    const scene = await newScene(connect);
    await scene.client.create({ metadata: { name: "a" }, spec: { step: -1 } });
    let [done, current] = [-1, -1];
    const start = () =>
      scene.operate((manager) => {
        const builder = manager.controller(apps);
        for (const kind of owns) builder.owns(kind);
        builder.reconcile(async (object, context) => {
          if (object.spec.step !== current) return;
          await steps[current]?.(context, object, scene, manager);
          done = object.spec.step;
        });
      });
    let operator = await start();
    for (const [step, act] of steps.entries()) {
      if (act === release) {
        await operator.stop();
        current = undefined;
        operator = await start();
        continue;
      }
      await scene.client.patch("a", { spec: { step: (current = step) } });
      await eventually(() => expect(done, scene.logs.at(-1)?.err?.message).toBe(step), 10_000);
    }
    return { ...scene, status: (await scene.client.get("a")).status };
  }
  const release = Symbol("release");
  const child = (kind, object) => (context) => context.applyOwned(kind, object);
  const status = (fields) => (context) => context.applyStatus(fields);
  const metadata = { name: "a" };

  test("a key that leaves stringData leaves the Secret", async () => {
    const { of } = await inTurn(
      [
        child(secrets, { metadata, stringData: { user: "u", old: "o" } }),
        child(secrets, { metadata, stringData: { user: "u" } }),
      ],
      [secrets],
    );
    expect(decoded(await of(secrets).get("a"))).toEqual({ user: "u" });
  });

  test("so does one that reached the server as stringData, and someone else's stays", async () => {
    const { of } = await inTurn([
      async (_, owner, { of }) => {
        const ownerReferences = [controllerReference(owner)];
        await of(secrets).apply(
          { metadata: { name: "a", ownerReferences }, stringData: { user: "u", old: "o" } },
          { fieldManager: "test/app" },
        );
        await of(secrets).patch("a", { data: { theirs: btoa("t") } });
      },
      child(secrets, { metadata, stringData: { user: "u" } }),
    ]);
    expect(decoded(await of(secrets).get("a"))).toEqual({ user: "u", theirs: "t" });
  });

  test.for([
    { part: "a map", full: { failing: { db: "down" } }, empty: { failing: {} } },
    { part: "a set", full: { members: ["a"] }, empty: { members: [] } },
    {
      part: "a keyed list",
      full: { conditions: [{ type: "A", status: "True" }] },
      empty: { conditions: [] },
    },
    { part: "a free map", full: { free: { a: { b: 1 } } }, empty: { free: { a: {} } } },
    { part: "all of it", full: { error: "e" }, empty: {} },
  ])("applyStatus can empty $part", async ({ full, empty }) => {
    const scene = await inTurn([status(full), status(empty)]);
    expect([scene.status ?? {}, scene.logs]).toEqual([empty, []]);
  });

  test.for([
    { kind: deployments, field: "strategy", type: "Recreate" },
    { kind: statefulSets, field: "updateStrategy", type: "OnDelete" },
  ])("a defaulted $field gives way to $type", async ({ kind, field, type }) => {
    const { of } = await inTurn(
      [child(kind, deployment("a")), child(kind, deployment("a", { [field]: { type } }))],
      [kind],
    );
    expect((await of(kind).get("a")).spec[field]).toEqual({ type });
  });

  const patch = (connection, { namespace }, status) =>
    connection.client(apps, namespace).patchStatus("a", { status });
  const failed = { error: "e", seen: "1" };

  test.for([
    { by: "the context", write: ({ connection }, _, scene) => patch(connection, scene, failed) },
    {
      by: "the Manager's connection",
      write: (_context, _object, scene, { connection }) => patch(connection, scene, failed),
    },
    {
      by: "updateStatus",
      write: ({ connection }, object, { namespace }) =>
        connection.client(apps, namespace).updateStatus({ ...object, status: failed }),
    },
  ])("what an earlier release wrote through $by goes when it is not applied", async ({ write }) => {
    const theirs = (_context, _object, { client }) =>
      client.patchStatus("a", { status: { stamp: "theirs" } });
    const steps = [write, theirs, release, status({ seen: "1", members: ["a"] })];
    expect((await inTurn(steps)).status).toEqual({ seen: "1", members: ["a"], stamp: "theirs" });
    const later = await inTurn([...steps, status({ members: ["a"] })]);
    expect(later.status).toEqual({ members: ["a"], stamp: "theirs" });
  });

  test("a controller that patches one field and applies another keeps both", async () => {
    const scene = await inTurn([
      ({ connection }, _, scene) => patch(connection, scene, { stamp: "made once" }),
      status({ seen: "1" }),
      release,
      status({ seen: "2" }),
    ]);
    expect(scene.status).toEqual({ stamp: "made once", seen: "2" });
  });

  test("a child that an earlier release created loses what is not applied", async () => {
    const create = async ({ connection, get }, owner, { namespace }) => {
      if (await get(configMaps, "a")) return;
      await connection.client(configMaps, namespace).create({
        metadata: { name: "a", ownerReferences: [controllerReference(owner)] },
        data: { kept: "1", old: "1" },
      });
    };
    const { of } = await inTurn(
      [create, release, child(configMaps, { metadata, data: { kept: "1" } })],
      [configMaps],
    );
    expect((await of(configMaps).get("a")).data).toEqual({ kept: "1" });
  });

  test.for([{}, { serviceAccountName: "" }])(
    "an account that gives way to %j goes",
    async (pod) => {
      const powerful = deployment("a", {}, {}, { serviceAccountName: "powerful" });
      const { of } = await inTurn([
        child(deployments, powerful),
        child(deployments, deployment("a", {}, {}, pod)),
      ]);
      expect(JSON.stringify((await of(deployments).get("a")).spec)).not.toContain("powerful");
    },
  );

  test("rules for egress that come later are enforced", async () => {
    const policy = (egress) =>
      child(networkPolicies, { metadata, spec: { podSelector: {}, egress } });
    const { of } = await inTurn([policy(undefined), policy([{}])]);
    expect((await of(networkPolicies).get("a")).spec.policyTypes).toEqual(["Ingress", "Egress"]);
  });

  test("a Service that is no longer headless is refused, or made anew", async () => {
    const service = (clusterIP) => ({ metadata, spec: { clusterIP, ports: [{ port: 80 }] } });
    const { of } = await inTurn([
      child(services, service("None")),
      (context) =>
        expect(context.applyOwned(services, service())).rejects.toThrow("spec.clusterIP"),
      (context) => context.applyOwned(services, service(), { recreate: true }),
    ]);
    expect((await of(services).get("a")).spec.clusterIP).toMatch(/^\d/);
  });

  test("a probe that someone has tuned can be dropped", async () => {
    const containers = [{ name: "app", livenessProbe: { timeoutSeconds: 5 } }];
    const { of } = await inTurn([
      child(deployments, deployment("a", {}, { livenessProbe: { httpGet: { port: 80 } } })),
      (_context, _object, { of }) =>
        of(deployments).patch(
          "a",
          { spec: { template: { spec: { containers } } } },
          { type: "strategic" },
        ),
      child(deployments, deployment("a")),
    ]);
    expect(
      (await of(deployments).get("a")).spec.template.spec.containers[0].livenessProbe,
    ).toBeUndefined();
  });

  test("a field that a CEL rule sets against ours gives way, and its neighbour stays", async () => {
    const ours = child(apps, { metadata: { name: "b" }, spec: { source: { disk: "ours" } } });
    const source = { disk: null, bucket: "theirs", note: "theirs" };
    const swap = (_context, _object, { client }) => client.patch("b", { spec: { source } });
    const { client } = await inTurn([ours, swap, ours]);
    expect((await client.get("b")).spec.source).toEqual({ disk: "ours", note: "theirs" });
  });

  test("a Secret's value that an earlier release created stays", async () => {
    const create = (_, owner, { of }) =>
      of(secrets)
        .apply(
          { metadata: { name: "a", ownerReferences: [controllerReference(owner)] } },
          { fieldManager: "x" },
        )
        .then(() =>
          of(secrets).patch("a", { stringData: { password: "p" } }, { fieldManager: "test/app" }),
        );
    const { of } = await inTurn([create, child(secrets, { metadata, stringData: { host: "h" } })]);
    expect(decoded(await of(secrets).get("a"))).toEqual({ password: "p", host: "h" });
  });

  test("a status is not applied to a later object of the same name", async () => {
    const { client, operate, network } = await newScene(connect);
    const outcome = gate();
    await client.create({ metadata, spec: { first: true } });
    await operate((manager) =>
      manager.controller(apps).reconcile(async ({ spec }, { applyStatus }) => {
        if (!spec.first) return;
        network.hold("apps");
        await client.delete("a");
        await client.create({ metadata, spec: {} });
        outcome.open(await applyStatus({ seen: "the first" }).catch((error) => error));
      }),
    );
    expect([(await outcome).reason, (await client.get("a")).status]).toEqual([
      "NotFound",
      undefined,
    ]);
  });

  test("an earlier release's field goes even if onError applies first", async () => {
    const { client, operate } = await newScene(connect);
    let calls = 0;
    await client.create({ metadata, spec: {} });
    await client.patchStatus("a", { status: { error: "old" } }, { fieldManager: "test/app" });
    await operate((manager) =>
      manager
        .controller(apps)
        .onError((_object, _error, { applyStatus }) => applyStatus({ stamp: "failed" }))
        .reconcile((_, { applyStatus }) =>
          ++calls === 1 ? Promise.reject(new Error("once")) : applyStatus({ seen: "yes" }),
        ),
    );
    expect((await client.waitFor("a", ({ status }) => status.seen)).status).toEqual({
      seen: "yes",
    });
  });

  test("a message that is too long is cut, and its condition changes", async () => {
    const ready = (status, message) => (context, object) =>
      context.applyStatus({
        conditions: [condition(object, { type: "Ready", status, reason: "R", message })],
      });
    const scene = await inTurn([ready(true, "fine"), ready(false, "😀".repeat(12_000))]);
    expect(scene.status.conditions).toMatchObject([
      { status: "False", message: expect.stringMatching(/^(😀){1000,}\.\.\.$/u) },
    ]);
  });
}
