// KUBELOOM_OLM_CRDS names the crds/ folder of a checkout of operator-framework/api.

import { join } from "node:path";
import { connect } from "kubeloom";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { loadManifests } from "kubeloom/manifests";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readInstallation } from "../../generator/local/installation.js";
import { LocalOperator } from "../../generator/local/operator.js";
import { grantsOf } from "../../generator/olm/grants.js";
import { writeBundle } from "../../generator/olm/index.js";
import { addApi, addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { score } from "../../generator/score/index.js";
import { startAuditedPlane } from "../../generator/score/plane.js";
import { reportOf } from "../../generator/score/report.js";
import { edit, order, temporaryFolder } from "../scaffold/support.js";
import { fromSource, linkPackages } from "../support/projects.js";
import { writeFiles } from "./support.js";

const crds = process.env.KUBELOOM_OLM_CRDS;
const folder = temporaryFolder();
const project = join(folder, "shop");
const inNamespace = (namespace, object) => ({
  ...object,
  metadata: { ...object.metadata, namespace },
});
const namespaceOf = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

describe.runIf(crds)("beside OLM's CRDs", { timeout: 300_000 }, () => {
  let plane;
  beforeAll(async () => {
    linkPackages(folder);
    await init(project, { ...order, kubeloom: "1" });
    await addWebhook(project, { kind: "Order" });
    plane = await startAuditedPlane({ crds: [crds], controllerManager: false });
    return plane.stop;
  }, 300_000);

  /** Writes the bundle, and returns its ClusterServiceVersion as the server has stored it. */
  async function stored(namespace, flags, root = project) {
    await writeBundle(root, { image: "registry.example.com/shop:1", ...flags });
    const objects = await loadManifests(join(root, "bundle/manifests"));
    const csv = inNamespace(
      namespace,
      objects.find(({ kind }) => kind === "ClusterServiceVersion"),
    );
    await plane.apply(namespaceOf(namespace));
    const client = plane.connection.client(
      await plane.connection.discovery.resourceFor(csv),
      namespace,
    );
    const misspelt = { ...csv, spec: { ...csv.spec, maintainer: [] } };
    await expect(client.create(misspelt, { fieldValidation: "Strict" })).rejects.toThrow(
      "unknown field",
    );
    const saved = await client.create(csv, { fieldValidation: "Strict" });
    expect(saved.spec).toMatchObject(csv.spec);
    return { csv: saved, others: objects.filter(({ kind }) => kind !== csv.kind) };
  }

  test.for([
    ["OwnNamespace", "own", ["own"]],
    ["SingleNamespace", "single", ["a"]],
    ["MultiNamespace", "multi", ["b", "c"]],
    ["AllNamespaces", "all", []],
  ])("the operator runs with exactly its permissions in %s", async ([, home, targets]) => {
    const { csv } = await stored(home, { version: "0.1.0" });
    const [{ name, spec }] = csv.spec.install.spec.deployments;
    await plane.apply({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace: home },
      spec,
    });
    // The kubelet's part.
    const args = spec.template.spec.containers[0].args.map((each) =>
      each.replace("$(WATCH_NAMESPACE)", targets.join()),
    );
    const variables = spec.template.spec.containers[0].env.map((each) => [each.name, each.value]);
    const env = { ...fromSource, ...Object.fromEntries(variables), METRICS_PORT: "0" };
    const local = new LocalOperator(project, plane, { env, args });
    onTestFinished(() => local.close());
    const rbac = grantsOf(csv, home, targets);
    await local.install({ ...(await readInstallation(project)), namespace: home, rbac });
    await local.start();

    const orders = await plane.connection.discovery.resourceFor("orders.shop.example.com");
    const [example] = JSON.parse(csv.metadata.annotations["alm-examples"]);
    const outside = `outside-${home}`;
    await plane.apply(namespaceOf(outside));
    for (const namespace of [outside, ...targets])
      await plane.apply(inNamespace(namespace, example));
    for (const namespace of targets.length > 0 ? targets : [outside])
      await plane.connection.client(orders, namespace).waitForReady("sample");
    const untouched = await plane.connection.client(orders, outside).get("sample");
    expect(untouched.status === undefined).toBe(targets.length > 0);

    const certificate = () => plane.connection.client(secrets, home).get("shop-certificate");
    await expect.poll(certificate, { timeout: 60_000 }).toHaveProperty(["data", "ca.crt"]);

    const requests = plane
      .requests()
      .filter(({ user }) => user.username === `system:serviceaccount:${home}:shop`);
    expect(requests).not.toEqual([]);
    expect(requests.filter(({ responseStatus }) => responseStatus?.code === 403)).toEqual([]);
    const operator = await connect({
      kubeconfig: await plane.kubeconfigFor({ serviceAccount: "shop", namespace: home }),
    });
    onTestFinished(() => operator.close());
    await expect(operator.client(secrets, home).list()).rejects.toThrow("forbidden");
    if (targets.length > 0)
      await expect(operator.client(configMaps, outside).list()).rejects.toThrow("forbidden");
  });

  test("an extension API is accepted, and served with the bundle's permissions", async () => {
    const root = join(folder, "served");
    await init(root, { ...order, group: "served.example.com", kubeloom: "1" });
    edit(
      root,
      "src/operator.ts",
      (text) => `${text}
      import { Apis, memoryStorage } from "kubeloom/apiserver";
      import { schemas } from "./generated/fake.js";
      import { orders } from "./generated/served.example.com/v1/index.js";
      export const apis = new Apis(schemas).serve(orders, { storage: memoryStorage() });`,
    );
    const server =
      "new ApiServer(apis, { ...listenOn(process.env.API_PORT), certDir: WEBHOOK_CERT_DIR })";
    edit(
      root,
      "src/main.ts",
      (text) => `import { ApiServer } from "kubeloom/apiserver";
      import { apis } from "./operator.js";
      ${text.replace("return operator.setup", `manager.add(${server});\n$&`)}`,
    );
    const { csv } = await stored("served", { version: "0.1.0" }, root);
    expect(csv.spec.apiservicedefinitions.owned).toHaveLength(1);
    expect(reportOf(await score(root, { plane, env: fromSource, quietMs: 500 }))).toContain(
      "12 passed",
    );
  });

  test("an upgrade with conversion and every hand-written field is accepted", async () => {
    await addApi(project, { kind: "Order", version: "v2" });

    await addWebhook(project, { kind: "Order", conversion: true });
    edit(project, "config/olm/clusterserviceversion.yaml", (text) =>
      text.replace(/^ {2}# /gm, "  "),
    );
    writeFiles(project, { "config/olm/icon.svg": "<svg/>" });
    const { csv, others } = await stored("upgraded", { version: "0.2.0", skipRange: "<0.2.0" });
    expect(csv.spec).toMatchObject({ replaces: "shop.v0.1.0", minKubeVersion: "1.30.0" });
    await plane.apply(...others);

    // What OLM makes of each admission webhook must be valid too.
    const types = csv.spec.webhookdefinitions.map(({ type }) => type);
    expect(types.sort()).toEqual([
      "ConversionWebhook",
      "MutatingAdmissionWebhook",
      "ValidatingAdmissionWebhook",
    ]);
    for (const definition of csv.spec.webhookdefinitions.filter(({ rules }) => rules)) {
      const {
        type,
        generateName,
        deploymentName,
        containerPort,
        targetPort: _,
        webhookPath,
        ...rest
      } = definition;
      const service = {
        namespace: "upgraded",
        name: `${deploymentName}-service`,
        path: webhookPath,
        port: containerPort,
      };
      await plane.apply({
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: type.replace("AdmissionWebhook", "WebhookConfiguration"),
        metadata: {
          name: generateName,
          labels: { "olm.webhook-description-generate-name": generateName },
        },
        webhooks: [{ name: generateName, clientConfig: { service }, ...rest }],
      });
    }
  });
});
