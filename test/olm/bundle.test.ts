import { randomBytes } from "node:crypto";
import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { deriveBundle } from "../../generator/olm/derive.js";
import { bundleFiles } from "../../generator/olm/files.js";
import { writeBundle } from "../../generator/olm/index.js";
import { modesOf } from "../../generator/olm/model.js";
import { readSources } from "../../generator/olm/sources.js";
import { validateBundle } from "../../generator/olm/validate.js";
import { contentsOf, edit, temporaryFolder } from "../scaffold/support.js";
import { crdOf, sampleOf, writeFiles, writeProject } from "./support.js";

const folder = temporaryFolder();
const group = "shop.example.com";
const release = { version: "0.1.0", image: "registry.example.com:5000/shop:0.1.0" };
const BASE = "config/olm/clusterserviceversion.yaml";
const CSV = "bundle/manifests/shop.clusterserviceversion.yaml";
const KEY = "operators.operatorframework.io.bundle";
const owns = `manager.controller(kind("Order")).owns(configMaps).reconcile(ready);`;
const converts = `webhooks.convert(kind("Order", { version: "v2" }), { v1: { toHub: (o) => o, fromHub: (o) => o } });`;
const twoVersions = [crdOf(group, "Order", { versions: ["v1", "v2"] })];

let count = 0;
const project = (changes = {}) =>
  writeProject(join(folder, `shop-${++count}`), {
    name: "shop",
    group,
    crds: [crdOf(group, "Order")],
    samples: [sampleOf(group, "Order")],
    setup: owns,
    ...changes,
  });
const read = (root, file) => load(readFileSync(join(root, file), "utf8"));
const derive = async (changes) => deriveBundle(await readSources(project(changes)), release);
const base = (spec, metadata) => ({
  files: { [BASE]: [{ metadata, spec: { displayName: "Shop", ...spec } }] },
});
const olm = (name, content) => ({ files: { [`config/olm/${name}`]: content } });
const extra = (...objects) => olm("extra.yaml", objects);
const named = (apiVersion, kind, more) => ({
  apiVersion,
  kind,
  metadata: { name: "extra" },
  ...more,
});
const resourcesOf = ([{ rules }]) =>
  [...new Set(rules.flatMap(({ resources }) => resources))].sort();
const hook = (rule, settings) => ({
  register: `webhooks.raw(${JSON.stringify({
    name: "check.shop.example.com",
    rules: [
      {
        apiGroups: [""],
        apiVersions: ["v1"],
        resources: ["services"],
        operations: ["CREATE"],
        ...rule,
      },
    ],
    ...settings,
  })}, () => {});`,
});

const FOR_METRICS = ["subjectaccessreviews", "tokenreviews"];

test("a bundle holds the Deployment, rules, CRDs and samples of its project", async () => {
  const root = project();
  expect(await writeBundle(root, release)).toContain("Wrote shop.v0.1.0");
  expect(Object.keys(contentsOf(join(root, "bundle"))).sort()).toEqual([
    "Dockerfile",
    "manifests/",
    "manifests/orders.shop.example.com.customresourcedefinition.yaml",
    "manifests/shop-metrics-reader.clusterrole.yaml",
    "manifests/shop-metrics.service.yaml",
    "manifests/shop.clusterserviceversion.yaml",
    "metadata/",
    "metadata/annotations.yaml",
  ]);
  const { annotations } = read(root, "bundle/metadata/annotations.yaml");
  expect(annotations).toEqual({
    [`${KEY}.package.v1`]: "shop",
    [`${KEY}.mediatype.v1`]: "registry+v1",
    [`${KEY}.manifests.v1`]: "manifests/",
    [`${KEY}.metadata.v1`]: "metadata/",
    [`${KEY}.channels.v1`]: "alpha",
  });
  for (const [key, value] of Object.entries(annotations))
    expect(readFileSync(join(root, "bundle/Dockerfile"), "utf8")).toContain(
      `LABEL ${key}="${value}"`,
    );

  const csv = read(root, CSV);
  expect(JSON.parse(csv.metadata.annotations["alm-examples"])).toEqual([sampleOf(group, "Order")]);
  expect(modesOf(csv)).toHaveLength(4);
  expect(csv.spec.nativeAPIs).toEqual([{ group: "", version: "v1", kind: "ConfigMap" }]);
  expect(csv.spec.customresourcedefinitions.owned).toMatchObject([
    {
      name: "orders.shop.example.com",
      resources: [{ kind: "ConfigMap", version: "v1" }],
      specDescriptors: [{ path: "message", displayName: "Message", description: "Any text." }],
      statusDescriptors: [{ "x-descriptors": ["urn:alm:descriptor:io.kubernetes.conditions"] }],
    },
  ]);
  const { deployments, permissions, clusterPermissions } = csv.spec.install.spec;
  expect(resourcesOf(permissions)).toEqual(
    expect.arrayContaining(["configmaps", "leases", "orders/status"]),
  );
  expect(resourcesOf(clusterPermissions)).toEqual(FOR_METRICS);
  const pod = read(root, "config/manager/deployment.yaml").spec.template.spec;
  const fieldRef = { fieldPath: "metadata.annotations['olm.targetNamespaces']" };
  const [container] = pod.containers;
  expect(deployments[0].spec.template.spec).toEqual({
    ...pod,
    containers: [
      {
        ...container,
        image: release.image,
        args: ["--watch-namespaces=$(WATCH_NAMESPACE)"],
        env: [
          ...container.env,
          { name: "CERTIFICATE_SECRET", value: "shop-certificate" },
          { name: "METRICS_SERVICE", value: "shop-metrics" },
          { name: "WATCH_NAMESPACE", valueFrom: { fieldRef } },
        ],
      },
    ],
  });
});

test("what is written by hand outlives the next bundle, and what is removed goes", async () => {
  const root = project(
    extra(named("v1", "ConfigMap", { metadata: { name: "extra", namespace: "x" } })),
  );
  await writeBundle(root, release);
  expect(read(root, "bundle/manifests/extra.configmap.yaml").metadata).toEqual({ name: "extra" });
  const specDescriptors = [{ path: "message", displayName: "Greeting" }];
  const owned = [{ name: "orders.shop.example.com", version: "v1", specDescriptors }];
  edit(
    root,
    BASE,
    (text) =>
      `${text.replace(/# (?=maintainers|  - \{ name: Example)/g, "")}  customresourcedefinitions: ${JSON.stringify({ owned })}\n`,
  );
  edit(
    root,
    "config/olm/annotations.yaml",
    (text) => `${text.replace("alpha", "beta, stable")}  example.com/price: '"$5"'\n`,
  );
  const dependencies = [{ type: "olm.package", value: { packageName: "etcd", version: ">1.0.0" } }];
  writeFiles(root, {
    "config/olm/icon.svg": "<svg/>",
    "config/olm/dependencies.yaml": [{ dependencies }],
  });
  rmSync(join(root, "config/olm/extra.yaml"));
  const written = contentsOf(join(root, "config/olm"));

  await expect(writeBundle(root, { ...release, check: true })).rejects.toThrow("out of date");
  await writeBundle(root, release);
  expect(await writeBundle(root, { ...release, check: true })).toContain("up to date");
  expect(contentsOf(join(root, "config/olm"))).toEqual(written);
  expect(existsSync(join(root, "bundle/manifests/extra.configmap.yaml"))).toBe(false);
  expect(read(root, CSV).spec).toMatchObject({
    maintainers: [{ email: "team@example.com" }],
    icon: [{ base64data: btoa("<svg/>"), mediatype: "image/svg+xml" }],
    customresourcedefinitions: {
      owned: [
        { kind: "Order", specDescriptors: [{ displayName: "Greeting", description: "Any text." }] },
      ],
    },
  });
  expect(read(root, "bundle/metadata/dependencies.yaml")).toEqual({ dependencies });
  const dockerfile = readFileSync(join(root, "bundle/Dockerfile"), "utf8");
  expect(dockerfile).toContain('channels.v1="beta,stable"');
  expect(dockerfile).toContain('example.com/price="\\"\\$5\\""');
});

test("a release replaces the last one, and keeps its edges when it is written again", async () => {
  const root = project();
  const edges = async (version, flags) => {
    await writeBundle(root, { ...release, version, ...flags });
    const { spec, metadata } = read(root, CSV);
    return [spec.replaces, metadata.annotations["olm.skipRange"]];
  };
  expect(await edges("0.9.0")).toEqual([undefined, undefined]);
  expect(await edges("v0.10.0", { skipRange: ">=0.1.0 <0.10.0" })).toEqual([
    "shop.v0.9.0",
    ">=0.1.0 <0.10.0",
  ]);
  expect(await edges("0.10.0")).toEqual(["shop.v0.9.0", ">=0.1.0 <0.10.0"]);
  await expect(edges("0.9.1")).rejects.toThrow("0.9.1 cannot replace 0.10.0");
  expect(await edges("0.9.1", { replaces: "0.9.0" })).toEqual(["shop.v0.9.0", undefined]);
  expect(await edges("0.9.1", { replaces: "store.v0.8.0" })).toEqual(["store.v0.8.0", undefined]);
  await expect(edges("1.0.0", { replaces: "" })).rejects.toThrow("--replaces must be like");
  expect(await edges("1.0.0", { replaces: false })).toEqual([undefined, undefined]);
  for (const range of ["<0.5.0", "<0.9.0"]) {
    writeFiles(root, base({}, { annotations: { "olm.skipRange": range } }).files);
    expect(await edges("1.0.0")).toEqual([undefined, range]);
  }
});

test.for([
  { change: "drops the stored version", next: { versions: ["v1"] }, error: "loses v2" },
  {
    change: "has another scope",
    next: { versions: ["v1", "v2"], scope: "Cluster" },
    error: "changes its scope",
  },
])("a release whose CRD $change cannot replace the last one", async ({ next, error }) => {
  const last = project({ crds: twoVersions });
  await writeBundle(last, release);
  const root = project({ crds: [crdOf(group, "Order", next)] });
  cpSync(join(last, "bundle"), join(root, "bundle"), { recursive: true });
  const upgrade = { ...release, version: "0.2.0" };
  await expect(writeBundle(root, upgrade)).rejects.toThrow(error);
  expect(read(root, CSV).spec.version).toBe("0.1.0");
  await writeBundle(root, { ...upgrade, replaces: false });
});

test("webhooks use OLM's certificate, and conversion leaves only AllNamespaces", async () => {
  const long = `${"long-".repeat(12)}name.shop.example.com`;
  const register = `${converts} webhooks.default(kind("Order"), () => {}); ${hook({}, { name: long, failurePolicy: "Ignore" }).register}`;
  const bundle = await derive({ crds: twoVersions, register });
  const { webhookdefinitions, install, customresourcedefinitions } = bundle.csv.spec;
  expect(validateBundle(bundle).filter(({ isWarning }) => !isWarning)).toEqual([]);
  expect(modesOf(bundle.csv)).toEqual(["AllNamespaces"]);
  expect(customresourcedefinitions.owned.map(({ version }) => version)).toEqual(["v2", "v1"]);
  expect(webhookdefinitions).toMatchObject([
    { type: "ConversionWebhook", conversionCRDs: ["orders.shop.example.com"], targetPort: 9443 },
    { type: "MutatingAdmissionWebhook", failurePolicy: "Fail", deploymentName: "shop" },
    { type: "ValidatingAdmissionWebhook", failurePolicy: "Ignore", webhookPath: `/${long}` },
  ]);
  expect(webhookdefinitions[2].generateName).toMatch(/^[a-z-]{1,50}\.\w{8}\.olm$/);
  expect(bundle.crds[0].spec.conversion.strategy).toBe("Webhook");
  expect(bundle.objects.map(({ kind }) => kind)).toEqual([
    "Service",
    "ClusterRole",
    "PodDisruptionBudget",
  ]);
  expect(install.spec.deployments[0].spec.template.spec.containers[0].env).toContainEqual({
    name: "WEBHOOK_CERT_DIR",
    value: "/tmp/k8s-webhook-server/serving-certs",
  });
});

test("rules outside the chosen namespaces are the cluster's, and a cluster's kind has one installation", async () => {
  const bundle = await derive({
    crds: [crdOf(group, "Order", { scope: "Cluster" })],
    setup: `manager.controller(kind("Order", { scope: "Cluster" })).owns(configMaps).reconcile(ready);
      manager.allow(secrets, ["get"], { namespace: "vault" });`,
  });
  const { permissions, clusterPermissions } = bundle.csv.spec.install.spec;
  expect(modesOf(bundle.csv)).toEqual(["AllNamespaces"]);
  expect(resourcesOf(permissions)).toEqual(["configmaps", "leases", "secrets"]);
  expect(resourcesOf(clusterPermissions)).toEqual(
    expect.arrayContaining(["orders", "secrets", "events"]),
  );
  expect(bundle.findings).toContainEqual(
    expect.objectContaining({
      isWarning: true,
      problem: expect.stringContaining("in vault alone"),
    }),
  );
});

test("a broad right at home is noted, since OLM grants it in the targets too", async () => {
  const setup = `manager.allow(secrets, ["list"], { namespace: manager.connection.namespace });`;
  const { csv, findings } = await derive({ setup });
  expect(csv.spec.install.spec.permissions[0].rules).toContainEqual({
    apiGroups: [""],
    resources: ["secrets"],
    verbs: ["list"],
  });
  expect(findings).toMatchObject([
    { problem: expect.stringContaining("the rights on secrets that") },
  ]);
});

test("CRDs that another project installs are waited for, and not owned", async () => {
  const overlay = { resources: ["../manager/", "monitor.yaml"], components: ["../generated"] };
  const { csv, crds, findings } = await derive({
    files: { "config/default/kustomization.yaml": [overlay] },
  });
  expect([crds, csv.spec.customresourcedefinitions.owned]).toEqual([[], []]);
  expect(csv.spec.nativeAPIs).toContainEqual({ group, version: "v1", kind: "Order" });
  expect(findings).toMatchObject([
    { problem: expect.stringContaining("monitor.yaml"), isWarning: true },
  ]);
});

test("a served kind is an owned API, and has no CRD", async () => {
  const root = project();
  const resource = { group, version: "v1", kind: "Order", plural: "orders", scope: "Namespaced" };
  const schemas = { resources: [{ resource, custom: true, schema: { type: "object" } }] };
  edit(
    root,
    "src/operator.ts",
    (text) => `${text}
    import { Apis, memoryStorage } from "kubeloom/apiserver";
    export const apis = new Apis(${JSON.stringify(schemas)}).serve(${JSON.stringify(resource)}, { storage: memoryStorage() });`,
  );
  const { csv, crds } = deriveBundle(await readSources(root), release);
  expect(crds).toEqual([]);
  expect(modesOf(csv)).toEqual(["AllNamespaces"]);
  expect(csv.spec.apiservicedefinitions.owned).toMatchObject([
    { name: "orders", group, version: "v1", deploymentName: "shop", containerPort: 7443 },
  ]);
  expect(csv.spec.nativeAPIs.map(({ kind }) => kind)).toEqual(["ConfigMap"]);
  expect(csv.spec.install.spec.deployments[0].spec.replicas).toBe(1);
  expect(resourcesOf(csv.spec.install.spec.clusterPermissions)).toContain("namespaces");
});

const RBAC = "rbac.authorization.k8s.io/v1";
const binding = (kind, role) =>
  named(RBAC, `${kind}Binding`, {
    roleRef: { kind, name: role },
    subjects: [{ kind: "ServiceAccount", name: "shop", namespace: "shop-system" }],
  });

test("hand-written roles of the operator become its permissions", async () => {
  const role = (kind, resource) =>
    named(RBAC, kind, { rules: [{ apiGroups: [""], resources: [resource], verbs: ["get"] }] });
  const { csv, objects } = await derive(
    extra(
      role("Role", "pods"),
      binding("Role", "extra"),
      role("ClusterRole", "nodes"),
      binding("ClusterRole", "extra"),
    ),
  );
  expect(objects.filter(({ metadata }) => metadata.name === "extra")).toEqual([]);
  expect(resourcesOf(csv.spec.install.spec.permissions)).toContain("pods");
  expect(resourcesOf(csv.spec.install.spec.clusterPermissions)).toEqual(["nodes", ...FOR_METRICS]);
});

test("a role in config/manager is the operator's own, whichever namespace its file names", async () => {
  const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
  const metadata = { name: "extra", namespace: "system" };
  const { csv, findings } = await derive({
    files: {
      "config/manager/kustomization.yaml":
        "namespace: shop-system\nresources: [deployment.yaml, role.yaml]\n",
      "config/manager/role.yaml": [
        named(RBAC, "Role", { metadata, rules }),
        { ...binding("Role", "extra"), metadata },
      ],
    },
  });
  expect(resourcesOf(csv.spec.install.spec.permissions)).toContain("pods");
  expect(resourcesOf(csv.spec.install.spec.clusterPermissions)).toEqual(FOR_METRICS);
  expect(findings).toMatchObject([{ problem: expect.stringContaining("the rights on pods that") }]);
});

test("each container gets the image that Kustomize gives it, or the release's", async () => {
  const root = project();
  const images = ["operator:old", "proxy:1", "busybox"];
  const containers = images.map((image, index) => ({ name: `c${index}`, image }));
  edit(root, "config/manager/deployment.yaml", (text) =>
    text.replace("      containers:", `      initContainers: ${JSON.stringify(containers)}\n$&`),
  );
  edit(
    root,
    "config/manager/kustomization.yaml",
    (text) => `${text}images: [{ name: proxy, newName: a.example/proxy }]`,
  );
  edit(
    root,
    "config/default/kustomization.yaml",
    (text) => `${text}  - { name: a.example/proxy, newTag: "2" }`,
  );
  const { install, relatedImages } = deriveBundle(await readSources(root), release).csv.spec;
  const { initContainers } = install.spec.deployments[0].spec.template.spec;
  for (const list of [initContainers, relatedImages])
    expect(list.map(({ image }) => image)).toEqual([release.image, "a.example/proxy:2", "busybox"]);
});

test("an example keeps every digit of a large integer", async () => {
  const root = project();
  edit(root, "config/samples/all.yaml", (text) => text.replace('"hello"', "9007199254740993"));
  await writeBundle(root, release);
  expect(read(root, CSV).metadata.annotations["alm-examples"]).toContain(":9007199254740993}");
});

describe("nothing is written, and the cause is named, for", () => {
  const manager = "namespace: shop-system\nresources: [deployment.yaml]\n";
  test.for([
    ["a version that is none", {}, "--version must be like", { version: "1.0" }],
    ["a version with a build", {}, "--version must be like", { version: "1.0.0+5" }],
    ["a version that cannot be in a name", {}, "cannot name a", { version: "1.0.0-RC" }],
    ["an image that is none", {}, "is not the name of an image", { image: "https://a/b" }],
    ["npm's kind of range", {}, "cannot read the skipRange", { skipRange: "^0.0.1" }],
    ["a range that skips the release", {}, "takes in this release", { skipRange: "<=0.1.0" }],
    ["no channel", {}, "a channel has no name", { channels: " " }],
    [
      "a misspelt field",
      base({ maintainer: [] }),
      /version.yaml:1: spec.maintainer is not a field/,
    ],
    ["a derived field", base({ version: "1.0.0" }), "spec.version is derived"],
    [
      "examples by hand",
      base({}, { annotations: { "alm-examples": "[]" } }),
      "come from config/samples",
    ],
    [
      "a misspelt dependency",
      olm("dependencies.yaml", "dependancies: []"),
      "yaml:1: dependancies is not a field",
    ],
    [
      "a second list of properties",
      olm("properties.yaml", [{ properties: [] }, { properties: [] }]),
      "must hold one document",
    ],
    ["an icon of another type", olm("icon.webp", "RIFF"), "icon.webp must be an SVG"],
    ["an empty icon", olm("icon.jpeg", ""), "icon.jpeg is empty"],
    [
      "an object with no name",
      extra(named("v1", "Secret", { metadata: { generateName: "a-" } })),
      "only a generateName",
    ],
    [
      "a ServiceAccount with more than a name",
      extra(named("v1", "ServiceAccount", { metadata: { name: "shop" }, imagePullSecrets: [] })),
      "without its imagePullSecrets",
    ],
    ["a number for text", base({}, { annotations: { a: 1 } }), "put it in quotes"],
    [
      "a misspelt annotation",
      base({}, { annotations: { "olm.skiprange": "<0.1.0" } }),
      "spell it olm.skipRange",
    ],
    [
      "an entry for no CRD",
      base({ customresourcedefinitions: { owned: [{ name: "a.b.c", version: "v1" }] } }),
      "which no CRD serves",
    ],
    [
      "a narrow mode with conversion",
      {
        crds: twoVersions,
        register: converts,
        ...base({ installModes: [{ type: "OwnNamespace", supported: true }] }),
      },
      "allows only AllNamespaces",
    ],
    [
      "a sample of no version",
      { samples: [{ ...sampleOf(group, "Order"), apiVersion: `${group}/v9` }] },
      "not served",
    ],
    ["a kind that bundles lack", extra(named("batch/v1", "Job")), "cannot hold the Job extra"],
    [
      "a budget that blocks drains",
      extra(named("policy/v1", "PodDisruptionBudget", { spec: { maxUnavailable: 0 } })),
      "drained",
    ],
    [
      "a binding to someone else's role",
      extra(binding("ClusterRole", "view")),
      "cannot follow the operator",
    ],
    [
      "a webhook's namespaceSelector",
      hook({}, { namespaceSelector: { matchLabels: { a: "b" } } }),
      "which OLM drops",
    ],
    ["a webhook for every group", hook({ apiGroups: ["*"] }), "which OLM refuses"],
    ["a webhook for the operator's pods", hook({ resources: ["pods"] }), "it would stay down"],
    [
      "a patch of the Deployment",
      { files: { "config/manager/kustomization.yaml": `${manager}patches: []` } },
      "has patches",
    ],
    [
      "a file put into bundle/",
      { files: { "bundle/manifests/mine.yaml": "a: b" } },
      "belongs in config/olm",
    ],
    [
      "too large an icon",
      { files: { "config/olm/icon.png": randomBytes(1_100_000) } },
      "over OLM's limit",
    ],
  ])("%s", async ([, changes, message, flags]) => {
    const root = project(changes);
    const before = contentsOf(root);
    await expect(writeBundle(root, { ...release, ...flags })).rejects.toThrow(message);
    expect(contentsOf(root)).toEqual(before);
  });
});

test("any text of the author's or in a sample is read back as it was given", async () => {
  const sources = await readSources(project());
  const property = fc.property(fc.string({ unit: "grapheme" }), (text) => {
    const samples = [sampleOf(group, "Order", { spec: { message: text } })];
    const given = { ...sources, samples, base: { metadata: {}, spec: { description: text } } };
    const csv = load(bundleFiles(deriveBundle(given, release)).get(CSV.replace("bundle/", "")));
    expect(csv.spec.description).toBe(text);
    expect(JSON.parse(csv.metadata.annotations["alm-examples"])).toEqual(samples);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
