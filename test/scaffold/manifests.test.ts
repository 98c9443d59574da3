// What Kustomize and Helm make of a project's manifests, under overlays and values.
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { addApi, addHelm, addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { updateManifests } from "../../generator/scaffold/manifests/index.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { run } from "../support/package.js";
import { edit, order, temporaryFolder } from "./support.js";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 240_000 });
const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";
const project = join(temporaryFolder(), "acme");
const CONDITION = "'$$ $(a) {{ b }}' != ''";

const MORE = `
import { Apis, ApiServer } from "kubeloom/apiserver";
import { schemas } from "./generated/fake.js";
import { reports } from "./generated/reports.example.com/v1/index.js";
export const apis = new Apis(schemas).serve(reports, { get() {}, list: () => [] });
import { configMaps } from "kubeloom/kubernetes/core/v1";
const { setup } = operator;
operator.setup = (manager) => setup(manager.allow(configMaps, ["get"]));
export const server = () => new ApiServer(apis, { certDir: "/etc/webhook" });
const rules = [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods", "secrets"], operations: ["*"] }];
const matchConditions = [{ name: "mine", expression: ${JSON.stringify(CONDITION)} }];
webhooks.raw({ name: "edit.example.com", rules, matchConditions, mutating: true }, () => {});
webhooks.raw({ name: "check.example.com", rules, matchConditions }, () => {});
`;

async function render(...command) {
  const yaml = await run(project, command, { KUBECONFIG: join(project, "no-kubeconfig") });
  return parseManifests(yaml, "output").map(({ object }) => object);
}
const only = (objects, kind) => objects.find((each) => each.kind === kind);

beforeAll(async () => {
  await init(project, { ...order, scope: "Cluster", kubeloom: "1" });
  await addApi(project, { kind: "Order", version: "v2" });
  await addWebhook(project, { kind: "Order", conversion: true });
  await addApi(project, {
    group: "reports.example.com",
    version: "v1",
    kind: "Report",
    scope: "Cluster",
  });
  appendFileSync(join(project, "src/operator.ts"), MORE);
  edit(project, "config/manager/deployment.yaml", (text) => text.replace("512Mi", "2Gi"));
  await addHelm(project);
});

describeUnless(noControlPlane, "an overlay", () => {
  test.for([true, false])("leaves no old name, with certManager: %s", async (certManager) => {
    const choose = (from, to) => {
      edit(project, "src/operator.ts", (text) =>
        text.replace(`certManager: ${from}`, `certManager: ${to}`),
      );
      return updateManifests(project);
    };
    if (!certManager) await choose(true, false);
    for (const [name, overlay] of Object.entries({
      inner: "{ namePrefix: a-, resources: [../config/default, ../config/generated/monitoring] }",
      outer: "{ namespace: moved, nameSuffix: -z, resources: [../inner] }",
    })) {
      mkdirSync(join(project, name), { recursive: true });
      writeFileSync(join(project, name, "kustomization.yaml"), overlay);
    }
    const objects = await render((await findBinaries()).kubectl, "kustomize", "outer");
    if (!certManager) await choose(false, true);

    // Labels, the image and the Lease keep the operator's name.
    const text = JSON.stringify(objects, (key, value) =>
      key === "app.kubernetes.io/name" || key === "image" || value?.resources?.[0] === "leases"
        ? undefined
        : value,
    );
    const names = new Set(objects.map(({ metadata }) => metadata.name));
    const mentioned = text.match(/[\w-]*acme[\w-]*/g).map((name) => name.replace(/-$/, ""));
    expect(mentioned.filter((name) => !names.has(name) || !/^a-.*-z$/.test(name))).toEqual([]);
    expect(new Set(text.match(/"namespace":[^,}]*/g))).toEqual(new Set(['"namespace":"moved"']));
    expect(text.includes("cert-manager.io/inject-ca-from")).toBe(certManager);
    if (certManager) {
      expect(text.match(/inject-ca-from":"moved\/a-acme-webhook-z"/g)).toHaveLength(4);
      expect(text).toContain('"dnsNames":["a-acme-webhook-z.moved.svc"]');
    }
    const [exemption, own] = only(objects, "MutatingWebhookConfiguration").webhooks[0]
      .matchConditions;
    expect(exemption.expression).toContain('== "moved"');
    expect(own.expression).toBe(CONDITION);
    const clusterWide = objects
      .filter(({ kind }) => kind === "ClusterRole")
      .flatMap(({ rules }) => rules);
    expect(JSON.stringify(clusterWide)).toMatch(/"events"/);
    expect(JSON.stringify(clusterWide)).toMatch(/extension-apiserver-authentication/);
  });
});

describeUnless(noHelm, "the chart", () => {
  const chart = (values, ...flags) => {
    writeFileSync(join(project, "mine.yaml"), values);
    return render("helm", "template", "chart", "--values=mine.yaml", ...flags);
  };

  test("starts from the Deployment, and is not written twice", async () => {
    const [container] = only(await chart(""), "Deployment").spec.template.spec.containers;
    expect(container).toMatchObject({
      image: "acme:0.1.0",
      resources: { limits: { memory: "2Gi" } },
    });
    await expect(addHelm(project)).rejects.toThrow("move chart/ away");
  });

  test("keeps as text whatever looks like a number, a boolean or a template", async () => {
    const objects = await chart(
      `
      image: { tag: 20240115 }
      logLevel: debug
      args: [--limit, 10000000, "{{ .Release.Name }}", "a: b\\n---"]
      env: [{ name: A, value: true }, { name: B, value: "1.10" }, { name: HEALTH_PORT, value: 8081 },
        { name: C, valueFrom: { secretKeyRef: { name: 7, key: 8, optional: true } } }]
      podAnnotations: { weight: 5, b: "<no value>", c: "" }
      nodeSelector: { gpu: false }
      tolerations: [{ key: a, value: 1, tolerationSeconds: 30 }]
      priorityClassName: 9
      watchNamespaces: [2024, "no"]
      config: { cache: { resyncMs: 36000000 } }
      metrics: { serviceMonitor: { enabled: true, labels: { shard: 1 } } }`,
      "--set=podLabels.build=12345678901234567",
    );
    const { metadata, spec } = only(objects, "Deployment").spec.template;
    expect(metadata).toMatchObject({
      labels: { build: "12345678901234567" },
      annotations: { weight: "5", b: "<no value>", c: "" },
    });
    expect(spec).toMatchObject({
      nodeSelector: { gpu: "false" },
      tolerations: [{ value: "1", tolerationSeconds: 30 }],
      priorityClassName: "9",
    });
    const [{ image, args, env }] = spec.containers;
    expect(image).toBe("acme:20240115");
    expect(args).toEqual([
      "--log-level=debug",
      "--watch-namespaces=2024,no",
      "--config=/etc/operator/config.json",
      "--limit",
      "10000000",
      "{{ .Release.Name }}",
      "a: b\n---",
    ]);
    expect(env.filter(({ name }) => /^(.|HEALTH_PORT)$/.test(name))).toEqual([
      { name: "A", value: "true" },
      { name: "B", value: "1.10" },
      { name: "HEALTH_PORT", value: "8081" },
      { name: "C", valueFrom: { secretKeyRef: { name: "7", key: "8", optional: true } } },
    ]);
    expect(JSON.parse(only(objects, "ConfigMap").data["config.json"])).toEqual({
      cache: { resyncMs: 36_000_000 },
    });
    const watched = objects.filter(
      ({ kind, rules }) =>
        /^(Cluster)?Role$/.test(kind) &&
        rules.some(
          ({ resources, resourceNames }) => !resourceNames && resources?.[0] === "configmaps",
        ),
    );
    expect(watched.map((role) => role.metadata.namespace)).toEqual(["2024", "no"]);
    expect(only(objects, "ServiceMonitor").metadata.labels).toEqual({ shard: "1" });
    expect(
      only(objects, "ValidatingWebhookConfiguration").webhooks[0].matchConditions[1].expression,
    ).toBe(CONDITION);
  });

  test.for([
    ["image: { tag: 1.10 }", "image.tag was read as a number"],
    ["image: { tag: 1.0 }", "image.tag was read as a number"],
    ["env: [{ name: A, value: 12345678901234567 }]", "env[0].value was read as a number"],
    ["{ config: { events: false }, args: [--config, a.yaml] }", "would hide the value config"],
    ["image: { repository: 'localhost:5000/acme:1' }", "repository"],
    ["loglevel: debug", "loglevel"],
  ])("refuses %s", ([values, message]) => expect(chart(values)).rejects.toThrow(message));

  test("gives releases in two namespaces nothing in common but what the cluster names", async () => {
    const [a, b] = await Promise.all(
      ["a", "b"].map(async (namespace) => {
        const values = "{ watchNamespaces: [both], certManager: false }";
        const objects = await chart(
          values,
          `--namespace=${namespace}`,
          `--set=crds.install=${namespace === "a"}`,
        );
        expect(JSON.stringify(objects)).not.toContain("cert-manager.io/");
        return objects.map(({ kind, metadata }) =>
          [kind, metadata.namespace, metadata.name].join(),
        );
      }),
    );
    expect(a).toContain("CustomResourceDefinition,,orders.shop.example.com");
    expect(a.filter((each) => b.includes(each))).toEqual(["APIService,,v1.reports.example.com"]);
  });
});
