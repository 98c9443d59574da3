import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { scoreCommand } from "../../generator/cli/score.js";
import { LocalOperator } from "../../generator/local/operator.js";
import { addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { BEHAVIOUR_CHECKS } from "../../generator/score/checks.js";
import { score } from "../../generator/score/index.js";
import { startAuditedPlane } from "../../generator/score/plane.js";
import { hasFailed, reportOf } from "../../generator/score/report.js";
import { crdOf, sampleOf, writeProject } from "../olm/support.js";
import { contentsOf, edit, order, temporaryFolder } from "../scaffold/support.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { fromSource, linkPackages } from "../support/projects.js";

const folder = temporaryFolder();
linkPackages(folder);

const failures = (results) => results.filter(hasFailed).map(({ check }) => check);
const problemsOf = (results, name) =>
  results
    .find(({ check }) => check === name)
    .findings.map(({ problem }) => problem)
    .join("\n");

/** A kubeconfig for a cluster that must get no ConfigMap until the test ends. */
async function usersKubeconfig() {
  const server = new FakeServer({ schemas: [kubernetesSchemas] });
  const listener = await server.listen();
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    const { items } = await server.connect().client(configMaps, "default").list();
    await listener.close();
    expect(items).toEqual([]);
  });
  return listener.kubeconfigPath;
}

const connecting = (name) => (text) => `${text}
  const own = await (await import("kubeloom")).connect();
  await own
    .request({ method: "POST", path: "/api/v1/namespaces/default/configmaps", body: { metadata: { name: "${name}" } } })
    .catch(() => {});
  await own.close();`;

describe("with no operator running", () => {
  const group = "shop.example.com";
  const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const describing = (entry) => ({
    files: {
      "config/olm/clusterserviceversion.yaml": [
        {
          spec: {
            displayName: "Shop",
            customresourcedefinitions: {
              owned: [{ name: `orders.${group}`, version: "v1", ...entry }],
            },
          },
        },
      ],
    },
  });
  let count = 0;
  const project = (changes) =>
    writeProject(join(folder, `static-${++count}`), {
      name: "shop",
      group,
      crds: [crdOf(group, "Order")],
      samples: [sampleOf(group, "Order")],
      setup: `manager.controller(kind("Order")).reconcile(ready);`,
      ...changes,
    });

  test.for([
    ["nothing wrong", [], {}],
    ["a sample with no spec", ["basic-check-spec"], { samples: [sampleOf(group, "Order", {})] }],
    [
      "an object that OLM does not take",
      ["olm-bundle-validation"],
      {
        files: {
          "config/olm/job.yaml": [{ apiVersion: "batch/v1", kind: "Job", metadata: { name: "a" } }],
        },
      },
    ],
    [
      "a spec with no schema",
      ["olm-crds-have-validation", "olm-spec-descriptors"],
      { crds: [crdOf(group, "Order", { spec: free })] },
    ],
    ["a kind with no controller", ["olm-crds-have-resources"], { setup: "" }],
    [
      "a stale descriptor of the spec",
      ["olm-spec-descriptors"],
      describing({ specDescriptors: [{ path: "size" }] }),
    ],
    [
      "a stale descriptor of the status",
      ["olm-status-descriptors"],
      describing({ statusDescriptors: [{ path: "phase" }] }),
    ],
    [
      "a descriptor into a list",
      [],
      describing({ statusDescriptors: [{ path: "conditions[0].reason" }] }),
    ],
    [
      "a status with no schema",
      ["olm-crds-have-validation", "olm-status-descriptors"],
      {
        crds: [crdOf(group, "Order", { status: free })],
        samples: [sampleOf(group, "Order", { spec: {}, status: { phase: "Up" } })],
      },
    ],
  ])("%s fails %j", async ([, failed, changes]) => {
    expect(failures(await score(project(changes), { skip: BEHAVIOUR_CHECKS }))).toEqual(failed);
  });

  test("code that connects by itself does not reach the user's cluster", async () => {
    vi.stubEnv("KUBECONFIG", await usersKubeconfig());
    const root = project({});
    edit(root, "src/operator.ts", connecting("intruder"));
    await expect(score(root, { skip: BEHAVIOUR_CHECKS })).rejects.toThrow("starts-no-cluster");
  });

  test("the command prints a remedy, and ends with code 1", async () => {
    const spies = [
      vi.spyOn(process, "cwd").mockReturnValue(project({ setup: "" })),
      vi.spyOn(console, "log").mockImplementation(() => {}),
    ];
    onTestFinished(() => {
      for (const spy of spies) spy.mockRestore();
      process.exitCode = undefined;
    });
    await scoreCommand().parseAsync(["--skip", ...BEHAVIOUR_CHECKS], { from: "user" });
    expect(spies[1].mock.calls.join()).toMatch(
      /FAIL {2}olm-crds-have-resources\n +problem: .+\n +remedy: /,
    );
    expect(process.exitCode).toBe(1);
  });
});

describeUnless(noControlPlane, "on a control plane", () => {
  const project = join(folder, "shop");
  let plane;
  beforeAll(async () => {
    await init(project, { ...order, kubeloom: "1" });
    await addWebhook(project, { kind: "Order", validation: true });
    plane = await startAuditedPlane({ controllerManager: false });
    return plane.stop;
  });

  test("a fresh scaffold passes every check, whatever KUBECONFIG names", async () => {
    const before = contentsOf(project);
    const env = { ...fromSource, KUBECONFIG: join(folder, "missing") };
    const results = await score(project, { plane, env, quietMs: 500 });
    expect(reportOf(results)).toContain("12 passed, 0 failed, 0 skipped");
    expect(contentsOf(project)).toEqual(before);
  });

  test("each fault of an operator fails its check", { timeout: 120_000 }, async () => {
    const group = "faulty.example.com";
    const kinds = ["Nosy", "Restless", "Careless", "Clingy", "Spoilt", "Fickle"];
    const root = writeProject(join(folder, "faulty"), {
      name: "faulty",
      group,
      crds: [
        ...kinds.map((kind) => crdOf(group, kind)),
        crdOf(group, "Stuck", { status: undefined }),
      ],
      samples: [
        ...[...kinds, "Stuck"].map((kind) => sampleOf(group, kind)),
        sampleOf(group, "Nosy", { metadata: { name: "invalid" }, spec: { message: 1 } }),
      ],
      setup: `
        const slowly = { backoff: { initialMs: 60_000, maxMs: 60_000 } };
        manager.controller(kind("Nosy"), slowly).reconcile(async (object, context) => {
          await manager.connection.client(secrets, "default").list();
          await ready(object, context);
        });
        // Its writes change nothing, so no watch would see them.
        manager.allow(kind("Restless"), ["patch"]);
        manager.controller(kind("Restless")).reconcile(async (object, context) => {
          await manager.connection.client(kind("Restless"), "default").patch("sample", {}, { type: "merge" });
          await ready(object, context);
          return { requeueAfterMs: 100 };
        });
        manager.allow(configMaps, ["create"]);
        manager.controller(kind("Careless")).reconcile(async (object, context) => {
          const { apiVersion, kind, metadata: { name, uid } } = object;
          const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
          const metadata = { name: "unwatched", ownerReferences };
          if (!object.status) await manager.connection.client(configMaps, "default").create({ metadata });
          await ready(object, context);
        });
        manager
          .controller(kind("Clingy"), slowly)
          .finalizer("faulty.example.com/never", () => { throw new Error("No"); })
          .reconcile(ready);
        manager.controller(kind("Spoilt"), slowly).reconcile(async (object, context) => {
          await ready(object, context);
          throw new Error("Too late");
        });
        manager.controller(kind("Fickle")).reconcile(async (object, context) => {
          // It gives up once the samples have had their time.
          const status = Date.now() - (globalThis.began ??= Date.now()) < 2500;
          await ready(object, context, { status });
          if (status) return { requeueAfterMs: 500 };
        });
        manager.controller(kind("Stuck")).reconcile((_, { signal }) =>
          new Promise((resolve) => signal.addEventListener("abort", resolve)));`,
    });
    const results = await score(root, { plane, env: fromSource, timeoutMs: 2000, quietMs: 5000 });
    expect(failures(results), reportOf(results)).toEqual([
      "olm-crds-have-resources",
      ...BEHAVIOUR_CHECKS.slice(1),
    ]);
    for (const [check, problem] of Object.entries({
      "olm-crds-have-resources": "Careless default/sample has a ConfigMap",
      "has-permissions": "it may not list secrets in default",
      "samples-ready": /refused Nosy invalid[^]*Nosy default\/sample was not Ready/,
      "stops-writing": "restlesss.faulty.example.com default/sample",
      "repairs-children": "did not repair its deleted ConfigMap default/unwatched",
      "deletion-finishes": /Clingy default\/sample was still there.*faulty.example.com\/never/,
    }))
      expect(problemsOf(results, check)).toMatch(problem);
    for (const problem of [
      "the last reconcile of Spoilt default/sample failed: Too late",
      "Fickle default/sample was not Ready",
      "no reconcile of Stuck default/sample ended",
    ])
      expect(problemsOf(results, "samples-ready")).toContain(problem);
  });

  test("a failure that passes, and a webhook on the bundle's own settings, fail nothing", async () => {
    const group = "guarded.example.com";
    const metadata = { name: "settings", labels: { guard: "yes" } };
    const root = writeProject(join(folder, "guarded"), {
      name: "guarded",
      group,
      crds: [crdOf(group, "Order")],
      samples: [sampleOf(group, "Order")],
      setup: `let runs = 0;
        manager.allow(secrets, ["get"]);
        manager.controller(kind("Order")).reconcile(async (object, context) => {
          if (++runs === 1) throw new Error("Once");
          await manager.connection.client(secrets, "guarded-system").get("settings");
          await ready(object, context);
        });`,
      register: `webhooks.validate(secrets, { create: () => {} }, { objectSelector: { matchLabels: { guard: "yes" } } });`,
      files: {
        "config/olm/settings.yaml": [{ apiVersion: "v1", kind: "Secret", metadata }],
      },
    });
    const results = await score(root, { plane, env: fromSource, skip: ["stops-writing"] });
    expect(failures(results), reportOf(results)).toEqual([]);
  });

  test("code that connects by itself gets the throwaway plane, and a lone false condition a warning", async () => {
    vi.stubEnv("KUBECONFIG", await usersKubeconfig());
    const group = "unsynced.example.com";
    const root = writeProject(join(folder, "unsynced"), {
      name: "unsynced",
      group,
      crds: [crdOf(group, "Order")],
      samples: [sampleOf(group, "Order")],
      setup: `manager.controller(kind("Order")).reconcile((object, context) =>
        ready(object, context, { type: "Synced", status: false }));`,
    });
    edit(root, "src/operator.ts", connecting("own"));
    const results = await score(root, { plane, env: fromSource, skip: ["stops-writing"] });
    await plane.connection.client(configMaps, "default").get("own");
    expect(failures(results), reportOf(results)).not.toContain("samples-ready");
    expect(problemsOf(results, "samples-ready")).toMatch(/no Ready condition.*Synced=False/);
  });

  test("an operator that does not start fails, with its output", async () => {
    const group = "dead.example.com";
    const root = writeProject(join(folder, "dead"), {
      name: "dead",
      group,
      crds: [crdOf(group, "Order")],
      samples: [sampleOf(group, "Order")],
      setup: `manager.controller(kind("Order")).reconcile(ready);`,
      files: { "src/main.ts": 'throw new Error("No luck");' },
    });
    const results = await score(root, { plane, env: fromSource });
    expect(failures(results)).toEqual(["operator-runs"]);
    expect(problemsOf(results, "operator-runs")).toMatch(
      /the operator ended with exit code 1[^]*No luck/,
    );
    expect(reportOf(results)).toContain("skip  samples-ready: the operator was not running");
  });

  test("a local operator has its RBAC and webhooks, and follows changes to both", async () => {
    const lines = [];
    const local = new LocalOperator(project, plane, {
      env: fromSource,
      onLine: (line) => lines.push(line),
    });
    onTestFinished(() => local.close());
    await local.start();
    const resource = await plane.connection.discovery.resourceFor("orders.shop.example.com");
    const orders = plane.connection.client(resource, "default");
    const long = { metadata: { name: "a".repeat(64) }, spec: {} };
    await expect(orders.create(long)).rejects.toThrow("at most 63 characters");
    await orders.create({ metadata: { name: "one" }, spec: {} });
    await orders.waitForReady("one");
    expect(lines).not.toEqual([]);
    const kubeconfig = await plane.kubeconfigFor({
      serviceAccount: "shop",
      namespace: "shop-system",
    });
    const operator = await connect({ kubeconfig });
    onTestFinished(() => operator.close());
    await expect(operator.client(secrets, "default").list()).rejects.toThrow("forbidden");

    writeFileSync(join(project, "src/webhooks/index.ts"), "export {};\n");
    edit(project, "src/controllers/order.ts", (text) =>
      text
        .replace("{ configMaps }", "{ configMaps, secrets }")
        .replace(".onError(", ".owns(secrets)$&"),
    );
    await local.install();
    await local.start();
    await operator.client(secrets, "default").list();
    await vi.waitFor(() => orders.create(long), 10_000);
  });
});
