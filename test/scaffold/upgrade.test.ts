// Takes a scaffolded operator from v1 to v2 by the steps of docs/upgrading.md. It is slow, so only CI runs it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { generate } from "../../generator/generate.js";
import { addApi, addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { updateManifests } from "../../generator/scaffold/manifests/index.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { describeWithPlane } from "../support/control-plane.js";
import { run } from "../support/package.js";
import { root } from "../support/paths.js";
import { scrape, serviceNetwork } from "../support/services.js";
import { edit, order, temporaryFolder } from "./support.js";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 250 });
const CRD = "orders.shop.example.com";

const CONVERTER = `v1: {
  toHub: ({ spec: { message, ...rest } }) => ({ spec: { ...rest, text: message } }),
  fromHub: ({ spec: { text, ...rest } }) => ({ spec: { ...rest, message: text } }),
},`;

const OVERLAY = "{ namespace: moved, namePrefix: a-, nameSuffix: -z, resources: [../default] }";

/** Writes the project, and keeps a copy of it, with its bundle, at each of its four releases. */
async function writeReleases(folder) {
  const project = join(folder, "shop");
  const types = (version) => `apis/shop.example.com/${version}/order.ts`;
  const change = (file, from, to) => edit(project, file, (text) => text.replace(from, to));
  async function release(name) {
    await generate({ types: "apis", crdsOut: "config/crds", out: "src/generated", cwd: project });
    await updateManifests(project);
    for (const part of ["config", "chart"])
      fs.cpSync(join(project, part), join(folder, name, part), { recursive: true });
    await build({
      entryPoints: [join(project, "src/main.ts")],
      outfile: join(folder, name, "main.mjs"),
      bundle: true,
      platform: "node",
      format: "esm",
      conditions: ["kubeloom-source"],
      banner: {
        js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);',
      },
    });
  }

  await init(project, { ...order, helm: true, kubeloom: "1" });
  fs.mkdirSync(join(project, "node_modules"));
  fs.symlinkSync(root, join(project, "node_modules/kubeloom"));
  fs.mkdirSync(join(project, "config/overlay"));
  fs.writeFileSync(join(project, "config/overlay/kustomization.yaml"), OVERLAY);
  change("src/operator.ts", "certManager: true", "certManager: false");
  change(types("v1"), "  message?: string;", "$&\n  tags?: string[];");
  await addWebhook(project, { defaulting: true, validation: true });
  await release("0");

  await addApi(project, { kind: "Order", version: "v2" });
  await addWebhook(project, { kind: "Order", version: "v2", conversion: true });
  change(types("v2"), "message?:", "text?:");
  change("src/webhooks/order-conversion.ts", /v1: \{.*\},/, CONVERTER);
  await release("1");

  change(types("v1"), "@storageversion", "@deprecatedversion");
  change(types("v2"), " * @version v2\n", "$& * @storageversion\n");
  for (const file of [
    "controllers/order",
    "webhooks/order-defaulting",
    "webhooks/order-validation",
  ])
    edit(project, `src/${file}.ts`, (text) =>
      text.replace("/v1/index.js", "/v2/index.js").replaceAll("spec.message", "spec.text"),
    );
  await release("2");

  for (const file of [types("v1"), "src/webhooks/order-conversion.ts"])
    fs.rmSync(join(project, file));
  change("src/webhooks/index.ts", /.*order-conversion.*\n/, "");
  await release("3");
}

describe.runIf(process.env.CI)("from v1 to v2", () => {
  // A skipped suite's body runs, and its hooks do not.
  if (!process.env.CI) return void test("needs CI");
  const folder = temporaryFolder();
  const network = serviceNetwork();

  describeWithPlane("on a real apiserver", { apiServerFlags: network.flags }, (plane) => {
    const sh = (words, release = "0") =>
      run(join(folder, release), words, {
        KUBECONFIG: plane.kubeconfigPath,
        KUBECACHEDIR: join(folder, "cache"),
      });
    const kubectl = (line, release?, ...more) =>
      sh([plane.binaries.kubectl, ...line.split(" "), ...more], release);
    const helm = (line, release?) => sh(["helm", ...line.split(" ")], release);
    const kubeloom = (...words) =>
      run(root, [
        "hack/run",
        "generator/cli/main.ts",
        ...words,
        "--kubeconfig",
        plane.kubeconfigPath,
      ]);
    const get = async (what) => JSON.parse(await kubectl(`get ${what} --output=json`));
    const orders = (version) => {
      const resource = { ...order, version, plural: "orders", scope: "Namespaced" };
      return plane.connection.client(resource, "default");
    };

    beforeAll(() => writeReleases(folder));

    /** Does a kubelet's work for one pod of the Deployment that is stored, and cert-manager's if it is asked for. */
    async function startPod(release, namespace) {
      const { items } = await get(`deployments --namespace ${namespace}`);
      const { metadata, spec } = items[0].spec.template;
      const env = {
        ...Object.fromEntries(
          spec.containers[0].env.map(({ name, value, valueFrom }) => [
            name,
            value ?? metadata.annotations[/'(.*)'/.exec(valueFrom.fieldRef.fieldPath)[1]],
          ]),
        ),
        HEALTH_PORT: await freePort(),
        METRICS_PORT: await freePort(),
        WEBHOOK_PORT: await freePort(),
        BIND_ADDRESS: "127.0.0.1",
        KUBECONFIG: await plane.kubeconfigFor({
          serviceAccount: spec.serviceAccountName,
          namespace,
        }),
      };
      if (env.WEBHOOK_CERT_DIR) env.WEBHOOK_CERT_DIR = await actAsCertManager(namespace);
      const child = spawn(process.execPath, [join(folder, release, "main.mjs")], { env });
      let log = "";
      child.stderr.on("data", (chunk) => (log += chunk));
      const closed = once(child, "close");
      onTestFinished(({ task }) => {
        child.kill("SIGKILL");
        if (task.result.state === "fail") console.log(`The pod of release ${release}:\n${log}`);
      });
      const probe = `http://127.0.0.1:${env.HEALTH_PORT}/readyz`;
      await eventually(async () => expect((await fetch(probe)).status).toBe(200));
      network.ports = [env.WEBHOOK_PORT];
      await eventually(async () => {
        const { data } = await get(`secret ${env.CERTIFICATE_SECRET} --namespace ${namespace}`);
        const trust = { ca: atob(data["ca.crt"]), servername: env.METRICS_SERVICE };
        expect((await scrape(env.METRICS_PORT, trust)).status).toBe(401);
      });
      expect(log).not.toMatch(/forbidden|PRIVATE KEY/i);
      return () => (child.kill("SIGTERM"), closed);
    }

    async function actAsCertManager(namespace) {
      const { spec } = await get(`certificate shop-webhook --namespace ${namespace}`);
      const { cert, key } = await plane.ca.issueServer(spec.dnsNames);
      fs.writeFileSync(join(folder, "tls.crt"), cert);
      fs.writeFileSync(join(folder, "tls.key"), key);
      const { items } = await get(
        "crds,mutatingwebhookconfigurations,validatingwebhookconfigurations",
      );
      for (const { kind, metadata, webhooks } of items) {
        const source = metadata.annotations?.["cert-manager.io/inject-ca-from"];
        if (source !== `${namespace}/shop-webhook`) continue;
        const path = `${webhooks ? "/webhooks/0" : "/spec/conversion/webhook"}/clientConfig/caBundle`;
        const patch = JSON.stringify([{ op: "add", path, value: btoa(plane.ca.cert) }]);
        await kubectl(`patch ${kind} ${metadata.name} --type=json --patch=${patch}`);
      }
      return folder;
    }

    async function upgrade(namespace, apply, beforeTheLast = async () => {}) {
      let stop;
      const deploy = async (release) => {
        await apply(release);
        const previous = stop;
        stop = await startPod(release, namespace);
        await previous?.();
      };
      const specs = {
        a: { message: "first", tags: ["x", "y"] },
        b: { message: "1.10" },
        c: { message: "late" },
      };
      const create = (name) =>
        eventually(() =>
          orders("v1").apply({ metadata: { name }, spec: specs[name] }, { fieldManager: "user" }),
        );

      await deploy("0");
      await create("a");
      await deploy("1");
      await create("b");
      await eventually(async () => expect((await orders("v2").get("a")).spec.text).toBe("first"));
      await deploy("2");
      expect((await get(`crd ${CRD}`)).status.storedVersions).toEqual(["v1", "v2"]);
      await create("c");
      await kubeloom("migrate", CRD);
      const report = await kubeloom("diff-crds", "--cluster", join(folder, "3/config")).catch(
        String,
      );
      expect(report.match(/^ +breaking .*/gm)).toEqual([
        expect.stringContaining("the version is removed"),
      ]);
      await beforeTheLast();
      await deploy("3");

      const { spec, status } = await get(`crd ${CRD}`);
      expect(status.storedVersions).toEqual(["v2"]);
      expect(spec).toMatchObject({ versions: [{ name: "v2" }], conversion: { strategy: "None" } });
      // With no webhook left, what was still stored at v1 would have lost its message.
      const expected = Object.values(specs).map(({ message, ...rest }) => ({
        ...rest,
        text: message,
      }));
      const stored = async () => (await orders("v2").list()).items.map((each) => each.spec);
      expect(await stored()).toEqual(expected);
      const edited = { metadata: { name: "a" }, spec: { ...expected[0], text: namespace } };
      await eventually(() => orders("v2").apply(edited, { fieldManager: "user" }));
      await eventually(async () =>
        expect((await get("configmap a-order")).data.message).toBe(namespace),
      );
      await stop();
    }

    async function uninstall(namespace) {
      await helm(`uninstall shop --namespace ${namespace}`);
      expect((await orders("v2").list()).items).toHaveLength(3);
      await kubectl(`delete crd ${CRD}`);
      await kubectl("delete configmaps a-order b-order c-order --ignore-not-found");
    }

    test("with Kustomize, under an overlay, and with its own certificate", async () => {
      await upgrade("moved", (release) =>
        kubectl("apply --server-side -k config/overlay", release),
      );
      await kubectl("delete --wait=false -k config/overlay", "3");
      await kubectl("delete configmaps a-order b-order c-order --ignore-not-found");
      await eventually(() => expect(get(`crd ${CRD}`)).rejects.toThrow("NotFound"));
    });

    const install =
      (namespace, flags = "") =>
      (release) =>
        helm(
          `upgrade --install shop chart --namespace ${namespace} --create-namespace${flags}`,
          release,
        );

    test("with Helm and its own certificate, and an uninstall keeps the objects", async () => {
      await upgrade("123", install("123"));
      await uninstall("123");
    });

    test("with Helm and cert-manager, after taking over a CRD that Helm did not manage", async () => {
      await plane.apply(join(import.meta.dirname, "fixtures/cert-manager.yaml"));
      await kubectl("apply --server-side --field-manager=helm -k config/crds");
      const flags = " --set certManager=true";
      await install("shop-system", `${flags} --take-ownership`)("0");
      const manual = fs.readFileSync(join(root, "docs/upgrading.md"), "utf8");
      const [, line, patch] = /^kubectl (patch crd .* --patch) '([^']+)'/m.exec(manual);
      await upgrade("shop-system", install("shop-system", flags), () => kubectl(line, "0", patch));
      await uninstall("shop-system");
    });
  });
});
