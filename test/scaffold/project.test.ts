// From the packed package to an operator that runs on a real apiserver, by the commands that users type.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { addApi, addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { describeUnless, describeWithPlane } from "../support/control-plane.js";
import { shippedSettings } from "../support/node-settings.js";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";
import { scrape } from "../support/services.js";
import { contentsOf, edit, temporaryFolder } from "./support.js";

vi.setConfig({ testTimeout: 240_000, hookTimeout: 400_000 });
const PATIENCE = { timeout: 40_000, interval: 200 };
const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";
const fixture = (name) => join(import.meta.dirname, "fixtures", name);
const objectsIn = (yaml) => parseManifests(yaml, "output").map(({ object }) => object);

const folder = temporaryFolder();
const shop = join(folder, "my shop");
const sh = (line, cwd = shop) => run(cwd, line.split(" "), { NO_COLOR: "1" });
const kubeloom = (line) => sh(`npx --no -- kubeloom ${line}`);

const options = {
  crds: [fixture("cert-manager.yaml")],
  // A call to a Service then fails for want of endpoints, and never leaves this machine.
  apiServerFlags: ["--enable-aggregator-routing=true"],
};

describeWithPlane("a scaffolded project", options, (plane) => {
  const namespace = "my-shop-system";
  const access = () => ["--kubeconfig", plane.kubeconfigPath, "--cache-dir", join(folder, "cache")];
  const kubectl = (line, cwd = shop) =>
    run(cwd, [plane.binaries.kubectl, ...access(), "--warnings-as-errors", ...line.split(" ")]);
  const get = async (what) => JSON.parse(await kubectl(`get ${what} --output=json`));

  beforeAll(async () => {
    const unpacked = join(folder, "package");
    await extract({ file: (await packed()).tarball, cwd: folder });
    fs.symlinkSync(join(root, "node_modules"), join(unpacked, "node_modules"));
    const flags = "--group shop.example.com --version v1 --kind Order --helm".split(" ");
    await run(folder, [join(unpacked, "dist/generator/cli/main.js"), "init", "my shop", ...flags]);
    // The project may not depend on where the command came from.
    fs.rmSync(unpacked, { recursive: true });
  });

  /** Runs the bundle as its Deployment would, away from node_modules, and with its ServiceAccount. */
  async function runBundle(env = {}) {
    const { spec } = (await get(`deployment my-shop --namespace ${namespace}`)).spec.template;
    const own = Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]));
    const serviceAccount = spec.serviceAccountName;
    const KUBECONFIG = await plane.kubeconfigFor({ serviceAccount, namespace });
    const ports = { HEALTH_PORT: await freePort(), METRICS_PORT: await freePort() };
    expect(Object.keys(own)).toEqual(expect.arrayContaining(Object.keys(ports)));
    fs.copyFileSync(join(shop, "dist/main.mjs"), join(folder, "main.mjs"));
    const child = spawn(process.execPath, [...shippedSettings().flags, "main.mjs"], {
      cwd: folder,
      env: { ...own, ...ports, ...env, KUBECONFIG, BIND_ADDRESS: "127.0.0.1" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    child.stderr.on("data", (chunk) => (log += chunk));
    const closed = once(child, "close");
    onTestFinished(() => void child.kill("SIGKILL"));
    const probe = `http://127.0.0.1:${ports.HEALTH_PORT}${spec.containers[0].readinessProbe.httpGet.path}`;
    await vi.waitFor(async () => expect((await fetch(probe)).status, log).toBe(200), PATIENCE);
    await vi.waitFor(async () => {
      const { data } = await get(`secret ${own.CERTIFICATE_SECRET} --namespace ${namespace}`);
      const trust = { ca: atob(data["ca.crt"]), servername: `my-shop-metrics.${namespace}.svc` };
      expect((await scrape(ports.METRICS_PORT, trust)).status).toBe(401);
      expect((await scrape(ports.METRICS_PORT, trust, plane.token)).body).toContain("workqueue_");
    }, PATIENCE);
    return async () => {
      child.kill("SIGTERM");
      expect(await closed, log).toEqual([0, null]);
      expect(log).not.toMatch(/forbidden/i);
    };
  }

  async function applySamples() {
    await vi.waitFor(() => kubectl("apply -f config/samples"), PATIENCE);
    await kubectl("wait --for=condition=Ready --timeout=60s -f config/samples");
  }

  test("deploys before anything is installed, with a pod that is restricted", async () => {
    await kubectl("apply -k config/default");
    const { spec } = (await get(`deployment my-shop --namespace ${namespace}`)).spec.template;
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "pod", namespace }, spec };
    await plane.apply(pod);
    const loose = { ...spec, securityContext: {} };
    await expect(
      plane.apply({ ...pod, metadata: { name: "loose", namespace }, spec: loose }),
    ).rejects.toThrow('violates PodSecurity "restricted');
  });

  test("installs, generates nothing new, type-checks, passes its tests and builds", async () => {
    await sh("npm install");
    const before = contentsOf(shop);
    expect(await sh("npm test")).toMatch(/Tests {2}4 passed \(4\)/);
    expect(contentsOf(shop)).toEqual(before);
    await sh("npm run build");
    const bundle = fs.readFileSync(join(shop, "dist/main.mjs"), "utf8");
    expect(bundle).not.toMatch(/ts-morph|prettier|Code generated by kubeloom|FakeServer/);
  });

  test("runs under its RBAC until the sample is Ready", async () => {
    const stop = await runBundle();
    await applySamples();
    expect((await get("configmap sample-order")).data).toEqual({ message: "Hello" });
    expect((await get(`lease my-shop --namespace ${namespace}`)).spec.holderIdentity).toBeTruthy();
    await stop();
  });

  test("does all that again after add api and add webhook", async () => {
    await kubeloom("add api --group shop.example.com --version v1 --kind Region --scope Cluster");
    await addApi(shop, { kind: "Order", version: "v2" });
    await kubeloom("add webhook --kind Order --defaulting --validation --conversion");
    await addApi(shop, { kind: "Order", version: "v3" });
    // Braces are the user's text, which Helm must not take for its own.
    edit(shop, "src/webhooks/order-validation.ts", (text) =>
      text.replace(
        "  });\n}",
        `  }, { matchConditions: [{ name: "a", expression: "'{{' != ''" }] });\n}`,
      ),
    );
    expect(await sh("npm test")).toMatch(/Tests {2}10 passed \(10\)/);
    await sh("npm run build");
    await kubectl("apply -k config/default");

    // With no kubelet and no cert-manager, this does their work, from the stored objects alone.
    const rendered = objectsIn(await kubectl("kustomize config/default"));
    const find = (kind, name) =>
      rendered.find((each) => each.kind === kind && each.metadata.name === name);
    const { metadata, spec: pod } = find("Deployment", "my-shop").spec.template;
    const [container] = pod.containers;
    const configuration = find("ValidatingWebhookConfiguration", "my-shop");
    const { service } = configuration.webhooks[0].clientConfig;
    const { selector, ports } = find("Service", service.name).spec;
    const source = configuration.metadata.annotations["cert-manager.io/inject-ca-from"];
    const certificate = find("Certificate", source.replace(`${namespace}/`, "")).spec;
    expect(metadata.labels).toMatchObject(selector);
    expect(container.ports).toContainEqual({ name: ports[0].targetPort, containerPort: 9443 });
    expect(pod.volumes).toMatchObject([{ secret: { secretName: certificate.secretName } }]);
    expect(container.env).toContainEqual({
      name: "WEBHOOK_CERT_DIR",
      value: container.volumeMounts[0].mountPath,
    });
    expect(certificate.dnsNames).toEqual([`${service.name}.${service.namespace}.svc`]);

    const { cert, key } = await plane.ca.issueServer();
    fs.writeFileSync(join(folder, "tls.crt"), cert);
    fs.writeFileSync(join(folder, "tls.key"), key);
    const port = await freePort();
    const stop = await runBundle({ WEBHOOK_CERT_DIR: folder, WEBHOOK_PORT: port });
    const callers = rendered.filter((each) => JSON.stringify(each).includes('"clientConfig"'));
    expect(callers).toHaveLength(3);
    for (const caller of callers) {
      const patch = JSON.stringify(caller, (name, value) =>
        name === "clientConfig"
          ? {
              service: null,
              url: `https://127.0.0.1:${port}${value.service.path}`,
              caBundle: btoa(plane.ca.cert),
            }
          : value,
      );
      fs.writeFileSync(join(folder, "patch.json"), patch);
      await kubectl(
        `patch ${caller.kind} ${caller.metadata.name} --type=merge --patch-file=../patch.json`,
      );
    }

    await vi.waitFor(() => kubectl("delete order sample"), PATIENCE);
    await kubectl("delete configmap sample-order");
    await applySamples();
    expect(await get("orders.v3.shop.example.com sample")).toMatchObject({
      apiVersion: "shop.example.com/v3",
      metadata: { labels: { "app.kubernetes.io/part-of": "my-shop" } },
      spec: { message: "Hello" },
    });
    const long = { apiVersion: "shop.example.com/v2", kind: "Order", spec: {} };
    await expect(plane.apply({ ...long, metadata: { name: "a".repeat(64) } })).rejects.toThrow(
      "at most 63 characters",
    );
    await stop();
  });

  describeUnless(noHelm, "its chart", () => {
    const helm = (line) =>
      run(shop, ["helm", ...line.split(" ")], { KUBECONFIG: plane.kubeconfigPath });
    const byName = (yaml) =>
      Object.fromEntries(
        objectsIn(yaml).map((each) => [`${each.kind}/${each.metadata.name}`, each]),
      );
    async function applyChart(line) {
      const yaml = await helm(`template ${line} --include-crds`);
      fs.writeFileSync(join(folder, "chart.yaml"), yaml);
      await kubectl("delete --ignore-not-found --warnings-as-errors=false -f ../chart.yaml");
      await kubectl("create -f ../chart.yaml");
      return byName(yaml);
    }

    test("passes helm lint, and gives the server what Kustomize does", async () => {
      expect(await helm("lint --strict chart")).toContain("0 chart(s) failed");
      const chart = await applyChart(`chart --namespace ${namespace}`);
      const { [`Namespace/${namespace}`]: _, ...expected } = byName(
        await kubectl("kustomize config/default"),
      );
      for (const objects of [chart, expected]) {
        const [{ env, ports }] = objects["Deployment/my-shop"].spec.template.spec.containers;
        for (const list of [env, ports]) list.sort((a, b) => a.name.localeCompare(b.name));
      }
      expect(Object.keys(chart).sort()).toEqual(Object.keys(expected).sort());
      expect(chart).toMatchObject(expected);
    });

    test("has its CRDs call the release's namespace", async () => {
      const crd = byName(await helm("template chart --namespace other"))[
        "CustomResourceDefinition/orders.shop.example.com"
      ];
      expect(crd.spec.conversion.webhook.clientConfig.service.namespace).toBe("other");
      expect(crd.metadata.annotations).toEqual({
        "cert-manager.io/inject-ca-from": "other/my-shop-webhook",
        "helm.sh/resource-policy": "keep",
      });
    });

    test("goes in any namespace", async () => {
      const flags = { group: "a.example.com", version: "v1", kind: "Zone", scope: "Cluster" };
      await init(join(folder, "zones"), { ...flags, helm: true, kubeloom: "1" });
      expect(await helm("lint --strict ../zones/chart")).toContain("0 chart(s) failed");
      // Its Events go to `default`, so two roles meet there.
      expect(Object.keys(await applyChart("../zones/chart --namespace default"))).toEqual(
        expect.arrayContaining(["Role/zones", "Role/zones-default-default"]),
      );
      const numeric = byName(await helm("template ../zones/chart --namespace 123"));
      expect(numeric["RoleBinding/zones"].subjects[0].namespace).toBe("123");
    });
  });

  test("works from existing CRDs, and with odd names", async () => {
    const project = join(folder, "2048");
    const report = await init(project, { crds: [fixture("crds.yaml")], kubeloom: "1" });
    expect(report).toContain("src/controllers/token.test.ts is skipped");
    fs.symlinkSync(join(shop, "node_modules"), join(project, "node_modules"));
    for (const flags of [
      { group: "3scale.example.com", version: "v1alpha1", kind: "Class" },
      { group: "3scale.example.org", version: "v1alpha1", kind: "Class" },
      { group: "default.io", version: "for", kind: "Index", plural: "indices" },
      { group: "a.test.io", version: "v1", kind: "Condition" },
      { group: "default.io", version: "v1", kind: "ConfigMap" },
      { group: "default.io", version: "v1", kind: "NO", plural: "delete", scope: "Cluster" },
    ])
      await addApi(project, flags);
    await addWebhook(project, { kind: "edge-node" });

    expect(await sh("npm test", project)).toMatch(/Tests {2}24 passed \| 1 skipped/);
    await sh("npx --no -- tsc", project);
    await run(root, ["npx", "--no", "--", "prettier", "--check", "--ignore-path=none", project]);
    await run(project, [join(root, "node_modules/.bin/oxlint"), "--deny-warnings"]);
    await kubectl("apply --server-side -k config/default", project);
  });
});
