// Releases of a chart on a real apiserver, under the operator's derived RBAC.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { connect } from "kubeloom";
import { chartController } from "kubeloom/chart";
import { findCondition, Manager, rbacManifests } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, resourceQuotas, secrets } from "kubeloom/kubernetes/core/v1";
import { clusterRoles, roles } from "kubeloom/kubernetes/rbac.authorization.k8s.io/v1";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { crdOf } from "../../generator/scaffold/chart/crd.js";
import { admit } from "../../runtime/controller/chart/bounds.js";
import { runHelm } from "../../runtime/controller/chart/helm.js";
import { objectsIn } from "../../runtime/controller/chart/objects.js";
import { temporaryFolder } from "../scaffold/support.js";
import { describeUnless, describeWithPlane } from "../support/control-plane.js";
import { schemaWithValue } from "./schemas.js";
import { noHelm, shopChart } from "./support.js";

const PATIENCE = { timeout: 40_000, interval: 50 };
const kindOf = (group, kind, plural) => ({
  group,
  version: "v1",
  kind,
  plural,
  scope: "Namespaced",
});
const shops = { ...kindOf("example.com", "Shop", "shops"), subresources: ["status"] };
const monitors = kindOf("metrics.example.com", "Monitor", "monitoren");
const crdFor = (resource, schema = {}) => {
  const files = new Map([["values.schema.json", Buffer.from(JSON.stringify(schema))]]);
  return crdOf({ name: "shop", files }, resource, resource.plural);
};

describeUnless(noHelm, "helm", () => {
  const render = (values, options?) =>
    runHelm(shopChart, { name: "a", namespace: "b", values }, options);
  const configOf = async (values) =>
    objectsIn(await render(values)).find(({ kind }) => kind === "ConfigMap").data;

  test("gets any text as it is", async () => {
    const text = "$(id) `id` a,b=c --set x=1 \\ \" ' \n---\n\t{{ fail 1 }} é 😀 \u2028 #";
    expect((await configOf({ text })).text).toBe(text);
  });

  test("gives a template no cluster, no DNS and no environment", async () => {
    const note = '{{ lookup "v1" "Secret" "" "" | toJson }}|{{ getHostByName "localhost" }}|';
    expect((await configOf({ note })).note).toBe("{}||");
    await expect(render({ note: '{{ env "PATH" }}' })).rejects.toThrow(
      'function "env" not defined',
    );
  });

  test.for([
    [
      "took more than 200 ms",
      "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}",
      { timeoutMs: 200 },
    ],
    ["wrote more than 10000 bytes", '{{ repeat 20000 "a" }}', { maxOutputBytes: 10_000 }],
    ["Cannot run no-such-helm: it is not installed", "", { command: "no-such-helm" }],
  ])("fails with: %s", async ([message, note, options]) => {
    await expect(render({ note }, options)).rejects.toThrow(message);
  });

  test.runIf(process.platform === "linux")("is stopped when it takes too much memory", async () => {
    const note =
      "{{ $all := until 12000000 }}{{ range $all }}{{ range until 999 }}{{ end }}{{ end }}";
    await expect(render({ note }, { maxMemoryBytes: 2 ** 26 })).rejects.toThrow("bytes of memory");
  });

  test.for([
    { refuse: "hunter2" },
    { refuse: 'one "hunter2"\ntwo hunter2' },
    { refuse: { key: ["hunter2"] } },
    { raw: "{ { hunter2: 1 } }" },
    { raw: "!!int hunter2" },
    { raw: "*hunter2" },
    { note: "{{ hunter2 }}" },
    { extraObjects: "hunter2" },
  ])("quotes no value when it fails on %j", async (values) => {
    const error = await render(values).catch((error) => error);
    expect(error.message).toMatch(/^helm failed: .*all\.yaml/s);
    expect(error.message).not.toContain("hunter2");
  });

  test("may not give a pod the operator's ServiceAccount", async () => {
    const served = [secrets, configMaps, deployments];
    const bounds = { namespace: "b", declared: served, served, recordName: "r", account: "shops" };
    const check = async (account) =>
      admit(
        objectsIn(await render({ account })).filter(({ kind }) => kind !== "ClusterRole"),
        bounds,
      );
    await expect(check("shops")).rejects.toThrow(
      "Deployment a uses the operator's own ServiceAccount",
    );
    expect(await check("other")).toHaveLength(3);
  });

  const options = { crds: [crdFor(shops)], workloads: true };
  describeWithPlane("a chart's operator", options, (plane) => {
    const folder = temporaryFolder();
    const [command, calls] = [join(folder, "helm"), join(folder, "calls")];
    const runsOf = (name) => readFileSync(calls, "utf8").split(` -- ${name} `).length - 1;
    const operator = {
      name: "shops",
      setup: (manager) =>
        void chartController(manager, shops, {
          chart: shopChart,
          kinds: [secrets, configMaps, deployments, jobs, roles],
          grants: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
          optionalKinds: [monitors],
          skip: ["ClusterRole"],
          helm: { command },
        }),
    };
    const log = [];
    const record = (...line) =>
      void log.push(JSON.stringify(line, (_, each) => each?.stack ?? each));
    const logger = { debug() {}, info: record, warn: record, error: record };
    let stop;

    async function start() {
      const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "shops", namespace: "home" });
      const connection = await connect({ kubeconfig, namespace: "home", logger });
      const manager = new Manager(connection, { name: "shops" });
      operator.setup(manager);
      const stopping = new AbortController();
      const running = manager.run(stopping.signal).finally(() => connection.close());
      stop = () => (stopping.abort(), running);
    }

    beforeAll(async () => {
      writeFileSync(command, `#!/bin/sh\necho "$@" >> '${calls}'\nexec helm "$@"\n`, {
        mode: 0o755,
      });
      await plane.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "home" } });
      await plane.apply(...(await rbacManifests(operator, { namespace: "home" })));
      await start();
    });
    afterAll(() => stop?.());

    const client = (resource, namespace = "default") =>
      plane.connection.client(resource, namespace);
    const secretOf = async (name) => {
      const { data } = await client(secrets).get(name);
      return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, atob(text)]));
    };
    const recordOf = async (name) =>
      (await client(secrets).list()).items.find((each) =>
        each.metadata.name.startsWith(`${name}.`),
      );
    const settled = (name, reason, namespace?) =>
      vi.waitFor(async () => {
        const shop = await client(shops, namespace).get(name);
        const ready = findCondition(shop, "Ready");
        expect(ready).toMatchObject({ reason, observedGeneration: shop.metadata.generation });
        return ready.message;
      }, PATIENCE);
    async function set(name, spec, reason = "Available", namespace?) {
      await client(shops, namespace).apply({ metadata: { name }, spec }, { fieldManager: "user" });
      return settled(name, reason, namespace);
    }
    async function expectRepair(resource, name) {
      const { metadata } = await client(resource).get(name);
      await client(resource).delete(name);
      await vi.waitFor(
        async () => expect((await client(resource).get(name)).metadata.uid).not.toBe(metadata.uid),
        PATIENCE,
      );
    }

    test("repairs and restarts with no run of helm and no other write", async () => {
      expect(await set("calm", {})).toBe("Skipped: ClusterRole calm");
      expect(await plane.connection.client(clusterRoles).find("calm")).toBeUndefined();
      const state = async () => [
        await secretOf("calm"),
        await client(deployments).get("calm"),
        await recordOf("calm"),
        runsOf("calm"),
      ];
      const before = await state();
      // The chart, its copy, and one run for each of the two random calls.
      expect(before.at(-1)).toBe(4);
      await expectRepair(secrets, "calm");
      await stop();
      await start();
      await expectRepair(configMaps, "calm");
      await client(secrets).patch("calm", { data: { password: btoa("edited") } });
      await expect.poll(state, PATIENCE).toEqual(before);
    });

    test("keeps a password through upgrades and the loss of its record, until asked", async () => {
      await set("keys", {});
      const { password } = await secretOf("keys");
      const generation = async () => (await client(deployments).get("keys")).metadata.generation;
      await set("keys", { port: 5432 });
      expect(await secretOf("keys")).toEqual({
        password,
        empty: "",
        url: `db://shop:${password}@db:5432/shop`,
      });
      expect(await generation()).toBe(2);

      await expectRepair(secrets, (await recordOf("keys")).metadata.name);
      await set("keys", { port: 1 });
      expect((await secretOf("keys")).url).toBe(`db://shop:${password}@db:1/shop`);

      await client(shops).patch("keys", {
        metadata: { annotations: { "kubeloom.dev/regenerate": "1" } },
      });
      await expect.poll(async () => (await secretOf("keys")).password, PATIENCE).not.toBe(password);
    });

    test("takes over Helm's release of the same name, with its password", async () => {
      const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG: plane.kubeconfigPath };
      execFileSync(
        "helm",
        ["install", "--no-hooks", "--skip-crds", "--server-side=false", "old", shopChart],
        {
          env,
        },
      );
      const before = await secretOf("old");
      await set("old", {});
      expect(await secretOf("old")).toEqual(before);
      expect((await client(secrets).get("old")).metadata.ownerReferences).toMatchObject([
        { name: "old" },
      ]);
    });

    test("neither reads nor takes an object that a value names", async () => {
      const theirs = await client(secrets).create({
        metadata: { name: "theirs" },
        stringData: { password: "hunter2" },
      });
      expect(await set("thief", { fullnameOverride: "theirs" }, "ApplyFailed")).toContain(
        "will not take it over",
      );
      expect(await client(secrets).get("theirs")).toEqual(theirs);
      const text = gunzipSync(
        Buffer.from((await recordOf("thief")).data.release, "base64"),
      ).toString();
      expect(text).not.toContain("hunter2");
      await client(shops).delete("thief");
    });

    const extra = (apiVersion, kind, metadata = {}) => ({
      extraObjects: [{ apiVersion, kind, metadata: { name: "x", ...metadata } }],
    });
    test.for([
      ["Secret out is outside the namespace default", { namespaceOverride: "kube-system" }],
      [
        "ConfigMap x is outside",
        { raw: "a\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: home}}" },
      ],
      ["Pod x is of the kind Pod, which is not declared", extra("v1", "Pod")],
      ["Namespace x is cluster-scoped", extra("v1", "Namespace")],
      [
        "has a name that no object can have",
        extra("v1", "ConfigMap", { name: "../../home/configmaps/x" }),
      ],
      ["ConfigMap out is rendered twice", extra("v1", "ConfigMap", { name: "out" })],
    ])("writes nothing where %s", async ([message, spec]) => {
      expect(await set("out", spec, "Refused")).toContain(message);
      expect(await client(secrets).find("out")).toBeUndefined();
      expect(await recordOf("out")).toBeUndefined();
    });

    test("refuses a release beside the operator's own ServiceAccount", async () => {
      expect(await set("near", { account: "shops" }, "Refused", "home")).toContain(
        "operator's own namespace",
      );
    });

    test("gives a Role only the rights that it declares", async () => {
      await set("rights", { reads: "pods" });
      expect(await set("rights", { reads: "services" }, "ApplyFailed")).toContain(
        "not currently held",
      );
      await client(shops).delete("rights");
    });

    test("does not apply a record that someone else wrote", async () => {
      await set("forged", {});
      const { metadata, data } = await recordOf("forged");
      const release = JSON.parse(gunzipSync(Buffer.from(data.release, "base64")).toString());
      release.objects.push({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "planted" } });
      const forged = gzipSync(JSON.stringify(release)).toString("base64");
      await client(secrets).patch(metadata.name, { data: { release: forged } });
      await expect
        .poll(async () => (await recordOf("forged")).data.release, PATIENCE)
        .not.toBe(forged);
      await set("forged", { port: 2 });
      expect(log.join()).not.toContain("planted");
      expect(await client(configMaps).find("planted")).toBeUndefined();
    });

    test("shows errors without values, and keeps the last release in repair", async () => {
      await set("bad", {});
      expect(await set("bad", { refuse: "hunter2" }, "RenderFailed")).toContain("cannot use ***");
      const runs = runsOf("bad");
      await expectRepair(configMaps, "bad");
      expect(runsOf("bad")).toBe(runs);
      expect(await set("bad", { pullPolicy: "hunter2" }, "ApplyFailed")).toMatch(
        /^Deployment bad: .*imagePullPolicy: Unsupported value: "\*\*\*"/,
      );
      expect(log.join()).not.toContain("hunter2");
      await set("bad", {});
    });

    test("replaces a changed Job, prunes it, and leaves what is to be kept", async () => {
      await set("parts", { job: "one", archive: true });
      await set("parts", { job: "two", archive: true });
      const { spec } = await client(jobs).get("parts");
      expect([spec.template.spec.containers[0].image, spec.ttlSecondsAfterFinished]).toEqual([
        "two",
        undefined,
      ]);
      await expectRepair(configMaps, "parts-archive");
      await set("parts", {});
      expect(await client(jobs).find("parts")).toBeUndefined();
      expect(
        (await client(configMaps).get("parts-archive")).metadata.ownerReferences,
      ).toBeUndefined();
    });

    test("keeps a changed Job while a full quota could refuse its replacement", async () => {
      await plane.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "full" } });
      await set("tight", { job: "one" }, "Available", "full");
      const old = await client(jobs, "full").get("tight");
      // No controller counts here.
      const [quotas, hard] = [client(resourceQuotas, "full"), { "count/jobs.batch": "1" }];
      await quotas.create({ metadata: { name: "jobs" }, spec: { hard } });
      await quotas.patchStatus("jobs", { status: { hard, used: hard } });
      const another = {
        metadata: { name: "another" },
        spec: { template: { spec: old.spec.template.spec } },
      };
      const tryAnother = () => client(jobs, "full").create(another, { dryRun: true });
      await vi.waitFor(() => expect(tryAnother()).rejects.toThrow("exceeded quota"), PATIENCE);

      expect(await set("tight", { job: "two" }, "ApplyFailed", "full")).toMatch(
        /exceeded quota: .* must have room for both/,
      );
      expect((await client(jobs, "full").get("tight")).metadata.uid).toBe(old.metadata.uid);
      // This is why: the deletion itself makes no room.
      await client(jobs, "full").delete("tight", { propagationPolicy: "Background" });
      await expect(tryAnother()).rejects.toThrow("exceeded quota");
      await client(shops, "full").delete("tight");
    });

    test("says which workload it waits for", async () => {
      await plane.workloads.hold({ name: "slow" });
      await set("slow", {}, "Progressing");
      await expect
        .poll(() => settled("slow", "Progressing"), PATIENCE)
        .toMatch(/^Deployment slow: /);
    });

    test("applies, repairs and prunes a kind whose CRD comes later", async () => {
      await set("eager", { monitorIfServed: true });
      expect(await set("late", { monitor: true }, "Refused")).toContain(
        "which the cluster does not serve",
      );
      await plane.apply(join(shopChart, "crds/monitors.yaml"));
      await settled("late", "Available");
      // Nothing has failed for this one, so only the kind's coming can reconcile it.
      await expect.poll(() => client(monitors).find("eager"), PATIENCE).toBeDefined();
      await expectRepair(monitors, "late");
      await set("late", {});
      expect(await client(monitors).find("late")).toBeUndefined();
    });

    test("stores unchanged every value that a chart's schema allows", async () => {
      const cases = fc.sample(schemaWithValue, {
        seed: 15,
        numRuns: Number(process.env.KUBELOOM_CHART_RUNS ?? 100),
      });
      const each = (pick) => Object.fromEntries(cases.map((one, at) => [`v${at}`, pick(one)]));
      for (let from = 0; from < cases.length; from += 100) {
        const some = (pick) =>
          Object.fromEntries(Object.entries(each(pick)).slice(from, from + 100));
        const resource = kindOf("example.com", `Values${from}`, `values${from}`);
        const $defs = Object.assign({}, ...cases.map((one) => one.$defs));
        await plane.apply(crdFor(resource, { properties: some((one) => one.schema), $defs }));
        const specs = [some((one) => one.value), some(() => null)];
        for (const spec of JSON.parse(JSON.stringify(specs))) {
          const stored = await client(resource).create({ metadata: { generateName: "v" }, spec });
          expect(stored.spec).toEqual(spec);
        }
      }
    });
  });
});
