// An operator whose webhooks match everything, and are down, must still be able to start.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { init } from "../../generator/scaffold/init.js";
import { updateManifests } from "../../generator/scaffold/manifests/index.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import { describeUnless, describeWithPlane } from "../support/control-plane.js";
import { run } from "../support/package.js";
import { order, temporaryFolder } from "./support.js";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 240_000 });
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";
const project = join(temporaryFolder(), "shop");
const DOWN = "failed calling webhook";

const HANDLERS = `
export function everything(webhooks) {
  const rules = [{ apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"] }];
  const matchConditions = [{ name: "mine", expression: "request.kind.kind != 'LimitRange'" }];
  webhooks.raw({ name: "edit.example.com", rules, matchConditions, mutating: true }, () => {});
  webhooks.raw({ name: "check.example.com", rules, matchConditions }, () => {});
}`;

const options = {
  crds: [join(import.meta.dirname, "fixtures/cert-manager.yaml")],
  controllerManager: [
    "--controllers=deployment,replicaset,endpoint,endpointslice,root-ca-cert-publisher",
  ],
  // A call to a Service then fails for want of endpoints, and never leaves this machine.
  apiServerFlags: ["--enable-aggregator-routing=true"],
};

describeWithPlane("an operator whose webhooks are down", options, (plane) => {
  const call = (method, path, body, query) =>
    plane.connection.request({ method, path, body, query });
  const attempt = (path, body) => call("POST", path, body, { dryRun: "All" });
  const core = (namespace, rest) => `/api/v1/namespaces/${namespace}/${rest}`;
  const leases = (namespace) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  const isConfiguration = ({ kind }) => kind.endsWith("WebhookConfiguration");
  const isAccess = ({ kind }) => /Role|Namespace|CustomResourceDefinition/.test(kind);

  beforeAll(async () => {
    await init(project, { ...order, helm: true, kubeloom: "1" });
    writeFileSync(join(project, "src/webhooks/index.ts"), HANDLERS);
    await updateManifests(project);
    await plane.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "123" } });
  });

  async function connectAs(identity) {
    const connection = await connect({ kubeconfig: await plane.kubeconfigFor(identity) });
    onTestFinished(() => connection.close());
    return connection;
  }

  async function startsAgain(namespace, command) {
    const yaml = await run(project, command, { KUBECONFIG: plane.kubeconfigPath });
    const objects = parseManifests(yaml, "output").map(({ object }) => object);
    const { template } = objects.find(({ kind }) => kind === "Deployment").spec;
    const pod = { ...template, metadata: { ...template.metadata, name: "shop-1" } };
    const configurations = objects.filter(isConfiguration);
    const budget = ({ kind }) => kind === "PodDisruptionBudget";
    await plane.apply(...objects.filter((each) => isAccess(each) || budget(each)));
    await plane.apply(...configurations);
    onTestFinished(async () => {
      for (const { apiVersion, kind, metadata } of configurations)
        await call("DELETE", `/apis/${apiVersion}/${kind.toLowerCase()}s/${metadata.name}`);
      await eventually(() => attempt(core("default", "pods"), pod));
    });
    await eventually(() => expect(attempt(core("default", "pods"), pod)).rejects.toThrow(DOWN));

    // The Deployment, its account, its Service and its certificates, and all that follows from them.
    await plane.apply(
      ...objects.filter((each) => !isAccess(each) && !isConfiguration(each) && !budget(each)),
    );
    await call("DELETE", core(namespace, "configmaps/kube-root-ca.crt")).catch((error) =>
      expect(error.reason).toBe("NotFound"),
    );
    const { items } = await eventually(async () => {
      await call("GET", core(namespace, "configmaps/kube-root-ca.crt"));
      await call("GET", core(namespace, "endpoints/shop-webhook"));
      const slices = await call(
        "GET",
        `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`,
      );
      expect(slices.items).not.toEqual([]);
      const pods = await call("GET", core(namespace, "pods"));
      expect(pods.items).toHaveLength(2);
      return pods;
    });

    // What cert-manager, the scheduler, a kubelet and the operator itself then do.
    for (const metadata of [
      { name: "shop-webhook" },
      { name: "shop-authority" },
      { generateName: "shop-webhook-" },
    ])
      await attempt(core(namespace, "secrets"), { metadata });
    const { name } = items[0].metadata;
    const own = core(namespace, `pods/${name}`);
    await call("POST", `${own}/binding`, {
      metadata: { name },
      target: { kind: "Node", name: "a" },
    });
    await call("PUT", `${own}/status`, {
      ...(await call("GET", own)),
      status: { phase: "Running" },
    });
    const operator = await connectAs({ serviceAccount: "shop", namespace });
    const lease = (name) => ({
      method: "POST",
      query: { dryRun: "All" },
      body: { metadata: { name } },
    });
    await operator.request({ ...lease("any-name"), path: leases(namespace) });
    const controllers = await connectAs({ user: "system:kube-controller-manager" });
    await controllers.request({ ...lease("kube-controller-manager"), path: leases("kube-system") });

    // Nothing else gets past, whatever its name and labels, but what the author's own condition leaves out.
    await attempt(core(namespace, "limitranges"), { metadata: { name: "a" } });
    const stranger = { ...pod.spec, serviceAccountName: "default" };
    const deployment = {
      metadata: { name: "shop-2" },
      spec: {
        selector: { matchLabels: pod.metadata.labels },
        template: { ...template, spec: stranger },
      },
    };
    for (const [path, body] of [
      [core(namespace, "pods"), { ...pod, spec: stranger }],
      [`/apis/apps/v1/namespaces/${namespace}/deployments`, deployment],
      [core(namespace, "secrets"), { metadata: { name: "shop-other" } }],
      [core("default", "secrets"), { metadata: { name: "shop-webhook" } }],
      [leases("kube-system"), { metadata: { name: "kube-scheduler" } }],
      [
        `/apis/shop.example.com/v1/namespaces/${namespace}/orders`,
        { apiVersion: "shop.example.com/v1", kind: "Order", metadata: { name: "shop" }, spec: {} },
      ],
      ["/api/v1/namespaces", { metadata: { name: "shop" } }],
    ])
      await expect(attempt(path, body), path).rejects.toThrow(DOWN);
    await expect(
      call("POST", `${own}/exec`, undefined, { command: "sh", stdout: "true" }),
    ).rejects.toThrow(DOWN);
    await call("DELETE", own);
  }

  test("starts again from Kustomize's output, and lets nothing else past", () =>
    startsAgain("shop-system", [plane.binaries.kubectl, "kustomize", "config/default"]));

  describeUnless(noHelm, "with its chart", () => {
    test("does so in the release's namespace", () =>
      startsAgain("123", ["helm", "template", "chart", "--include-crds", "--namespace", "123"]));
  });
});
