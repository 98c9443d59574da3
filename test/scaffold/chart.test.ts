// From `helm create` and the packed package to a release on a real apiserver.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { findCondition } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { secrets, serviceAccounts, services } from "kubeloom/kubernetes/core/v1";
import { ingresses } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { create, extract } from "tar";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { kindsOf } from "../../generator/scaffold/chart/kinds.js";
import { readChart } from "../../generator/scaffold/chart/source.js";
import { withDependencies } from "../../runtime/controller/chart/files.js";
import { specSchemaOf } from "../../generator/scaffold/chart/values-schema.js";
import { init } from "../../generator/scaffold/init.js";
import { noHelm, shopChart } from "../chart/support.js";
import { describeUnless, describeWithPlane } from "../support/control-plane.js";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";
import { edit, order, temporaryFolder } from "./support.js";

vi.setConfig({ testTimeout: 240_000, hookTimeout: 400_000 });
const PATIENCE = { timeout: 60_000, interval: 100 };
const OPEN = { "x-kubernetes-preserve-unknown-fields": true };
const folder = temporaryFolder();

describe("a chart's schema", () => {
  const typeOf = (schema, more = {}) =>
    specSchemaOf({ properties: { a: schema }, ...more }).properties.a;

  test.for([
    [{ $ref: "#/definitions/port" }, { type: "integer", maximum: 65_535 }],
    [
      { type: ["string", "null"], description: "A" },
      { type: "string", description: "A" },
    ],
    [{ enum: ["a", "b"] }, { type: "string" }],
    [
      { oneOf: [{ type: "string" }, { $ref: "#/definitions/port" }] },
      { "x-kubernetes-int-or-string": true },
    ],
    [{ type: ["string", "object"] }, OPEN],
    [
      { type: "object", additionalProperties: { type: "boolean" } },
      { type: "object", additionalProperties: { type: "boolean", nullable: true } },
    ],
    [{ $ref: "#/properties/a" }, OPEN],
  ])("types %j", ([schema, expected]) => {
    const definitions = { port: { type: "integer", maximum: 65_535 } };
    expect(typeOf(schema, { definitions })).toEqual({ ...expected, nullable: true });
  });

  test("is cut off where it refers to itself without end", () => {
    const properties = Object.fromEntries([..."abcdefgh"].map((name) => [name, { $ref: "#" }]));
    const schema = specSchemaOf({ type: "object", properties });
    expect(schema.properties.a.properties.b.type).toBe("object");
    expect(JSON.stringify(schema).length).toBeLessThan(200_000);
  });
});

describe("a chart's kinds", () => {
  const namesOf = ({ builtIn, custom, clusterScoped, unclear }) => [
    ...[...builtIn, ...custom].map(({ plural }) => plural),
    ...clusterScoped,
    ...unclear,
  ];

  test("are found in a packed dependency, without its hooks", async () => {
    const file = join(folder, "shop.tgz");
    await create({ file, gzip: true, cwd: join(shopChart, "..") }, ["shop"]);
    expect(readChart(file)).toEqual(readChart(shopChart));
    const files = withDependencies(new Map([["charts/shop.tgz", fs.readFileSync(file)]]));
    expect(namesOf(await kindsOf(files, []))).toEqual([
      "configmaps",
      "deployments",
      "jobs",
      "roles",
      "secrets",
      "monitoren",
      "ClusterRole",
    ]);
  });

  test.for([
    ['apiVersion: {{ include "version" . }}\r\nkind: "Ingress"\r\n', ["ingresses"]],
    ["apiVersion: extensions/v1beta1\nkind: Ingress", ["ingresses"]],
    [
      'apiVersion: apps/v1\nkind: {{ ternary "StatefulSet" "Deployment" .Values.Job }}',
      ["deployments", "statefulsets"],
    ],
    ["apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Service", ["services"]],
    [
      "apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    apiVersion: v1\n    kind: Pod",
      ["configmaps"],
    ],
    [
      "apiVersion: batch/v1\nkind: Job\n{{ if .Values.hook }}\n    helm.sh/hook: pre-install\n{{ end }}",
      ["jobs"],
    ],
    ['apiVersion: {{ .v | default "a.io/v1" }}\nkind: {{ .kind | default "Route" }}', ["routes"]],
    ["apiVersion: apps/v1\nkind: {{ .Values.kind }}", ["templates/a.yaml"]],
  ])("are found in %j", async ([text, expected]) => {
    expect(namesOf(await kindsOf([["templates/a.yaml", Buffer.from(text)]], []))).toEqual(expected);
  });
});

test.for([
  ["missing", "no such file or folder"],
  ["test/support", "has no Chart.yaml"],
  ["package.json", "cannot be read as a chart's archive"],
])("init refuses %s as a chart", async ([path, message]) => {
  const project = join(folder, "refused");
  await expect(init(project, { ...order, fromChart: join(root, path) })).rejects.toThrow(message);
  expect(fs.existsSync(project)).toBe(false);
});

describeUnless(noHelm, "init --from-chart", () => {
  test("says what is left out, and what needs values", async () => {
    const chart = join(folder, "needy");
    fs.cpSync(shopChart, chart, { recursive: true });
    edit(chart, "values.yaml", (text) => `${text}refuse: that\n`);
    const report = await init(join(folder, "needs"), { ...order, fromChart: chart, kubeloom: "1" });
    for (const note of [
      "order.test.ts is skipped",
      "cannot use that",
      "yourself: ClusterRole",
      "CRDs are not installed",
      "hooks are not run",
    ])
      expect(report).toContain(note);
  });

  test("grants what a Role gives, and does not wait in tests for a claim", async () => {
    const [chart, project] = [join(folder, "claiming"), join(folder, "claims")];
    fs.cpSync(shopChart, chart, { recursive: true });
    const claim = "{ apiVersion: v1, kind: PersistentVolumeClaim, metadata: { name: a } }";
    edit(chart, "values.yaml", (text) => `${text.replace("[]", `[${claim}]`)}reads: pods\n`);
    const report = await init(project, { ...order, fromChart: chart, kubeloom: "1" });
    expect(report).toContain("drafts/order.yaml is a draft, as its PersistentVolumeClaim");
    const rbac = fs.readFileSync(join(project, "config/generated/rbac.yaml"), "utf8");
    expect(rbac).toMatch(/resources: \["?pods"?\]\s+verbs: \["?get"?\]/);
    expect(rbac).toContain("persistentvolumeclaims");
    expect(rbac).not.toContain("clusterroles");
  });
});

// It packs the package, and compiles, tests and bundles a whole project. `.ci/run` asks for it.
describe.runIf(process.env.KUBELOOM_CHART_PROJECT)("the packed package", () => {
  const options = {
    workloads: true,
    controllerManager: ["--controllers=garbage-collector-controller"],
  };
  describeWithPlane("an operator from helm create's chart", options, (plane) => {
    const project = join(folder, "webs");
    const bin = (name, ...args) =>
      run(project, [join(root, "node_modules/.bin", name), ...args], { NO_COLOR: "1" });
    const kubectl = (line) =>
      run(project, [
        plane.binaries.kubectl,
        "--kubeconfig",
        plane.kubeconfigPath,
        "--cache-dir",
        join(folder, "cache"),
        ...line.split(" "),
      ]);

    beforeAll(async () => {
      await run(folder, ["helm", "create", "web"]);
      const schema = { properties: { replicaCount: { type: "integer" } } };
      fs.writeFileSync(join(folder, "web/values.schema.json"), JSON.stringify(schema));
      await run(folder, ["helm", "package", "web"]);
      await extract({ file: (await packed()).tarball, cwd: folder });
      fs.symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
      const line =
        "init webs --from-chart web-0.1.0.tgz --group example.com --version v1 --kind Web --kubeloom 1";
      await run(folder, [join(folder, "package/dist/generator/cli/main.js"), ...line.split(" ")]);
      // Stands for `npm install`: all else is found in the folder above.
      fs.mkdirSync(join(project, "node_modules"));
      fs.symlinkSync(join(folder, "package"), join(project, "node_modules/kubeloom"));
      await kubectl("apply --server-side -k config/default");
    });

    test("type-checks and passes its controller's test", async () => {
      await run(project, ["node", join(root, "node_modules/typescript-latest/bin/tsc")]);
      expect(await bin("vitest", "run", "src")).toMatch(/Tests {2}1 passed \(1\)/);
    });

    test("installs, upgrades, repairs and removes a release under its RBAC", async () => {
      await bin("tsx", "bundle.ts");
      // The files that the Dockerfile's last stage copies, and no others.
      const image = join(folder, "image");
      const dockerfile = fs.readFileSync(join(project, "Dockerfile"), "utf8").split("FROM ").at(-1);
      for (const [, from, to] of dockerfile.matchAll(
        /^COPY (?:--from=build \/app\/)?([\w./-]+) (\S+)$/gm,
      ))
        fs.cpSync(join(project, from), join(image, to), { recursive: true });
      expect(dockerfile).toContain("COPY --from=helm /helm /usr/local/bin/helm");
      expect(await kubectl("get deployment webs --namespace webs-system --output=yaml")).toMatch(
        /memory: 1280Mi.*mountPath: \/tmp.*emptyDir/s,
      );
      const KUBECONFIG = await plane.kubeconfigFor({
        serviceAccount: "webs",
        namespace: "webs-system",
      });
      const env = { PATH: process.env.PATH, KUBECONFIG };
      const child = spawn(process.execPath, ["main.mjs"], {
        cwd: image,
        env,
        stdio: ["ignore", "ignore", "pipe"],
      });
      let log = "";
      child.stderr.on("data", (chunk) => (log += chunk));
      const closed = once(child, "close");
      onTestFinished(() => void child.kill("SIGKILL"));

      const client = (resource) => plane.connection.client(resource, "default");
      const webs = client(await plane.connection.discovery.resourceFor("webs"));
      const ready = () =>
        vi.waitFor(async () => {
          const web = await webs.get("sample");
          expect(findCondition(web, "Ready"), log).toMatchObject({
            status: "True",
            observedGeneration: web.metadata.generation,
          });
        }, PATIENCE);
      const kinds = async () => {
        const all = [deployments, ingresses, secrets, serviceAccounts, services];
        const lists = await Promise.all(
          all.map((each) => client(each).list({ labelSelector: "kubeloom.dev/chart" })),
        );
        return lists.flatMap(({ items }) => items.map(({ kind }) => kind));
      };
      const replicas = async () => (await client(deployments).get("sample-web")).spec.replicas;

      await kubectl("apply -f config/samples");
      await ready();
      expect(await kinds()).toEqual(["Deployment", "Secret", "ServiceAccount", "Service"]);

      await expect(webs.patch("sample", { spec: { replicaCount: "many" } })).rejects.toThrow(
        "must be of type integer",
      );
      await webs.patch("sample", {
        spec: { replicaCount: 3, ingress: { enabled: true }, serviceAccount: { create: false } },
      });
      await ready();
      expect(await replicas()).toBe(3);
      expect(await kinds()).toEqual(["Deployment", "Ingress", "Secret", "Service"]);

      await client(deployments).patch("sample-web", { spec: { replicas: 7 } });
      await client(services).delete("sample-web");
      await expect.poll(replicas, PATIENCE).toBe(3);
      await expect.poll(kinds, PATIENCE).toContain("Service");

      await webs.delete("sample");
      await expect.poll(kinds, PATIENCE).toEqual([]);
      child.kill("SIGTERM");
      expect(await closed, log).toEqual([0, null]);
      expect(log).not.toMatch(/forbidden/i);
    });
  });
});
