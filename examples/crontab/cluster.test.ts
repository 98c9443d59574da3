import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import fc from "fast-check";
import { cronJobs } from "kubeloom/kubernetes/batch/v1";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import * as v1 from "../../generated/examples/stable.example.com/v1/index.js";
import * as v2 from "../../generated/examples/stable.example.com/v2/index.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import { bundle } from "../../test/support/bundle.js";
import { describeWithPlane } from "../../test/support/control-plane.js";
import { faultsIn, parseSchedule } from "./schedule.js";
import { DEFAULT_IMAGE, webhooks } from "./webhooks.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const PATIENCE = { timeout: 40_000 };
const options = { crds: [here("manifests/crds")], webhooks, serveWebhooks: false };

describeWithPlane("the bundled operator, under its generated RBAC", options, (plane) => {
  let built, child, exited;
  let log = "";

  beforeAll(async () => {
    built = await bundle(here("main.ts"));
    await plane.apply(here("manifests/deployment.yaml"), here("manifests/rbac.yaml"));
    const kubeconfig = await plane.kubeconfigFor({
      serviceAccount: "crontab",
      namespace: "crontab",
    });
    const { host, port, certDir } = plane.webhookEndpoint;
    child = spawn(process.execPath, [built.path, "--kubeconfig", kubeconfig], {
      env: { WEBHOOK_HOST: host, WEBHOOK_PORT: String(port), WEBHOOK_CERT_DIR: certDir },
      stdio: ["ignore", "ignore", "pipe"],
    });
    exited = once(child, "close");
    child.stderr.on("data", (chunk) => (log += chunk));
    await vi.waitFor(() => expect(log).toContain("Serving webhooks"), PATIENCE);
  });
  afterAll(async () => {
    child?.kill("SIGKILL");
    await built?.remove();
  });

  const client = (resource) => plane.connection.client(resource, "default");
  function kubectl(args, input) {
    const own = ["--kubeconfig", plane.kubeconfigPath, "--cache-dir", built.folder];
    const call = promisify(execFile)(plane.binaries.kubectl, [...own, ...args]);
    call.child.stdin.end(input && JSON.stringify(input));
    return call;
  }
  const cronTab = (version, name, spec) => ({
    apiVersion: `stable.example.com/${version}`,
    kind: "CronTab",
    metadata: { name },
    spec,
  });

  test("defaults the samples, gives them CronJobs, and follows kubectl scale", async () => {
    await kubectl(["apply", "-f", here("sample.yaml")]);
    await kubectl(["scale", "crontab", "weekly", "--replicas=2"]);
    await vi.waitFor(async () => {
      const settled = (replicas) => ({
        spec: { image: DEFAULT_IMAGE },
        status: { replicas, conditions: [{ type: "Ready", status: "True" }] },
      });
      expect((await client(v2.cronTabs).list()).items).toMatchObject([settled(1), settled(2)]);
    }, PATIENCE);
    const { items } = await client(cronJobs).list();
    expect(items.map(({ spec }) => spec.schedule)).toEqual(["30 2 * * *", "0 6 * * MON"]);
  });

  test.for([
    ["v1", { cronSpec: "61 * * * *" }, "spec.cronSpec: minute 61 is not from 0 to 59"],
    ["v2", { schedule: { hour: "24" } }, "spec.schedule.hour: hour 24 is not from 0 to 23"],
    ["v2", { schedule: { hour: "1 2" } }, 'spec.schedule.hour: Invalid value: "1 2"'],
    ["v2", undefined, "spec: Required value"],
  ])("kubectl shows why %s %j is denied", async ([version, spec, message]) => {
    await expect(kubectl(["create", "-f", "-"], cronTab(version, "bad", spec))).rejects.toThrow(
      message,
    );
  });

  test("kubectl shows a warning", async () => {
    const { stderr } = await kubectl(
      ["create", "-f", "-"],
      cronTab("v1", "eager", { cronSpec: "* 3 * * *" }),
    );
    expect(stderr).toContain("Warning: this runs every minute of hour 3");
  });

  test("an object written as v1 reads back as v2, and again as v1 unchanged", async () => {
    const spec = { cronSpec: "*/5 1-3 ? jan MON", image: "a", replicas: 4, suspend: true };
    await client(v1.cronTabs).create({ metadata: { name: "trip", labels: { a: "b" } }, spec });
    await vi.waitFor(
      async () => expect((await client(v1.cronTabs).get("trip")).status).toBeDefined(),
      PATIENCE,
    );
    const before = await client(v1.cronTabs).get("trip");
    const asV2 = await client(v2.cronTabs).get("trip");
    expect(asV2.spec.schedule).toEqual({
      minute: "*/5",
      hour: "1-3",
      dayOfMonth: "?",
      month: "jan",
      dayOfWeek: "MON",
    });
    await client(v2.cronTabs).update(asV2);
    expect(await client(v1.cronTabs).get("trip")).toEqual({ ...before, spec });
  });

  test("server-side apply can move from one version to the other", async () => {
    const [metadata, manager] = [{ name: "applied" }, { fieldManager: "user" }];
    await client(v2.cronTabs).apply({ metadata, spec: { schedule: { minute: "1" } } }, manager);
    await client(v1.cronTabs).patch("applied", { spec: { suspend: true } });
    const { spec } = await client(v1.cronTabs).apply(
      { metadata, spec: { cronSpec: "2 * * * *" } },
      manager,
    );
    expect(spec).toMatchObject({ cronSpec: "2 * * * *", suspend: true });
  });

  test("a CronJob takes every schedule that the validator allows", async () => {
    const value = fc.constantFrom(
      "0",
      "1",
      "06",
      "7",
      "12",
      "13",
      "24",
      "31",
      "32",
      "60",
      "dec",
      "SAT",
    );
    const term = fc
      .tuple(
        fc.oneof(
          fc.constantFrom("*", "?"),
          value,
          fc.tuple(value, value).map((ends) => ends.join("-")),
        ),
        fc.constantFrom("", "", "/0", "/7"),
      )
      .map((parts) => parts.join(""));
    const line = fc
      .tuple(fc.nat(4), fc.array(term, { minLength: 1, maxLength: 2 }))
      .map(([at, terms]) => Array(5).fill("*").with(at, terms.join()).join(" "))
      .filter((text) => faultsIn(parseSchedule(text)).length === 0);
    const { jobTemplate } = (await client(cronJobs).get("nightly")).spec;
    const property = fc.asyncProperty(line, async (schedule) => {
      const cronJob = { metadata: { name: "trial" }, spec: { schedule, jobTemplate } };
      expect((await client(cronJobs).create(cronJob, { dryRun: true })).spec.schedule).toBe(
        schedule,
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test("kustomize joins the manifests into ones that the apiserver accepts", async () => {
    const { stdout } = await kubectl(["kustomize", here("manifests")]);
    const objects = parseManifests(stdout, "kustomize").map(({ object }) => object);
    const crd = objects.find(({ kind }) => kind === "CustomResourceDefinition");
    expect(crd).toMatchObject({
      metadata: { annotations: { "cert-manager.io/inject-ca-from": "crontab/webhook" } },
      spec: { versions: [{ name: "v1" }, { name: "v2" }], conversion: { strategy: "Webhook" } },
    });
    // The installed CRD calls a URL, which a Service cannot be merged into.
    await kubectl(["create", "--dry-run=server", "-f", "-"], {
      ...crd,
      metadata: { name: "crontabs.other.example.com" },
      spec: { ...crd.spec, group: "other.example.com" },
    });
    const items = objects.filter(
      (each) => each !== crd && !each.apiVersion.startsWith("cert-manager"),
    );
    const args = ["apply", "--server-side", "--dry-run=server", "-f", "-"];
    const applied = await kubectl(args, { apiVersion: "v1", kind: "List", items });
    expect(applied.stdout).toContain("validatingwebhookconfiguration");
    expect(applied.stderr).toBe("");
  });

  test("stops cleanly, having logged no failure", async () => {
    child.kill("SIGTERM");
    expect(await exited).toEqual([0, null]);
    expect(log).not.toMatch(/"level":"(warn|error)"/);
  });
});
