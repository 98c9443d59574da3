import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { validatingWebhookConfigurations } from "kubeloom/kubernetes/admissionregistration.k8s.io/v1";
import { customResourceDefinitions } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { clusterRoles } from "kubeloom/kubernetes/rbac.authorization.k8s.io/v1";
import { describe, expect, onTestFinished, test } from "vitest";
import { addApi, addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { startControlPlane } from "../../runtime/testing/envtest/control-plane.js";
import { noHelm } from "../chart/support.js";
import { writeFiles } from "../olm/support.js";
import { edit, order, temporaryFolder } from "../scaffold/support.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { run } from "../support/package.js";
import { root } from "../support/paths.js";
import { linkPackages } from "../support/projects.js";
import { eventually, longForm, startDev } from "./support.js";

const folder = temporaryFolder();
linkPackages(folder);

const TYPES = "apis/shop.example.com/v1/order.ts";
const CONTROLLER = "src/controllers/order.ts";
const CRD = "orders.shop.example.com";
const ORDERS = { ...order, plural: "orders", scope: "Namespaced" } as const;
const long = { metadata: { name: "a".repeat(64) }, spec: {} };
const one = { metadata: { name: "one" }, spec: { message: "hello" } };

let projects = 0;
async function newProject(options = {}): Promise<string> {
  const project = join(folder, `shop${++projects}`);
  await init(project, { ...order, name: "shop", kubeloom: "1", ...options });
  return project;
}

async function running(project: string, flags: string[]) {
  const dev = startDev(project, flags);
  expect(await dev.saw(/Ready in|Waiting for/)).toContain("Ready in");
  const connection = await dev.connect();
  return { dev, connection, orders: connection.client(ORDERS, "default") };
}

const prepend = (line: string) => (text: string) => `${line}\n${text}`;
const dropFirstLine = (text: string) => text.replace(/.*\n/, "");
const inReconcile = (line: string) => (text: string) =>
  text.replace("await context.applyOwned", `${line}\n  $&`);

const ROLES = "config/manager/roles.yaml";

/** Has each reconcile log whether it may read a Secret, which only a hand-written role allows. */
function addSecretReader(project: string): void {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const role = (name, verb) => ({
    apiVersion,
    kind: "Role",
    metadata: { name },
    rules: [{ apiGroups: [""], resources: ["secrets"], verbs: [verb] }],
  });
  const binding = {
    apiVersion,
    kind: "RoleBinding",
    metadata: { name: "mine", namespace: "system" },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", name: "getter", kind: "Role" },
    subjects: [{ kind: "ServiceAccount", name: "shop", namespace: "shop-system" }],
  };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" } };
  writeFiles(project, {
    [ROLES]: [role("getter", "get"), role("lister", "list"), binding, secret],
  });
  appendFileSync(join(project, "config/manager/kustomization.yaml"), "  - roles.yaml\n");
  const read = `const keys = context.connection.client(secrets, "shop-system");
    const answers = await Promise.allSettled([keys.get("key"), keys.list()]);
    context.logger.info({}, "Secrets: " + answers.map(({ status }) => status));`;
  edit(project, CONTROLLER, (text) =>
    inReconcile(read)(text).replace("{ configMaps }", "{ configMaps, secrets }"),
  );
}

test("runs an operator with its webhook and roles on the fake, and kill -9 leaves nothing", async () => {
  const project = await newProject();
  addSecretReader(project);
  await addWebhook(project, { kind: "Order", validation: true });
  const { dev, orders } = await running(project, ["--fake"]);
  await expect(orders.create(long)).rejects.toThrow("at most 63 characters");
  await orders.create(one);
  expect(await dev.saw(/debug Order default\/one: Reconciled/)).toContain(
    "Secrets: fulfilled,rejected",
  );
  await dev.end("SIGKILL");
});

describe.runIf(longForm)("at length", { timeout: 600_000 }, () => {
  for (const [server, flags, missing] of [
    ["the fake", ["--fake"], undefined],
    ["a real apiserver", [], noControlPlane],
  ] as const) {
    describeUnless(missing, `on ${server}`, () => {
      test("follows each save, and recovers from each mistake", async () => {
        const project = await newProject();
        await addWebhook(project, { kind: "Order", validation: true });
        const { dev, connection, orders } = await running(project, [...flags]);
        const { uid } = (await orders.create(one)).metadata;
        await orders.waitForReady("one");
        const maps = connection.client(configMaps, "default");
        const hasMessage = (message: string) =>
          eventually(async () => expect((await maps.get("one-order")).data).toEqual({ message }));

        // A new field, with the objects kept.
        let said = await dev.save(TYPES, (text) =>
          text.replace("message?: string;", "$&\nsize?: number;"),
        );
        expect(said).toMatch(/Generated [^]*Ready in/);
        const patched = await orders.patch("one", { spec: { size: 3 } });
        expect(patched).toMatchObject({ metadata: { uid }, spec: { size: 3 } });

        // Rapid saves, as an editor makes them, and nothing of what the last round generated.
        const before = dev.log().length;
        const path = join(project, CONTROLLER);
        const source = readFileSync(path, "utf8");
        for (const word of ["a", "b", "c"]) {
          writeFileSync(`${path}___jb_tmp___`, source.replace('?? ""', `+ "${word}"`));
          renameSync(`${path}___jb_tmp___`, path);
        }
        await dev.saw(/Ready in/);
        await hasMessage("helloc");
        expect(
          dev
            .log()
            .slice(before)
            .match(/Changed.*|Generated|Ready in/g),
        ).toEqual([`Changed ${CONTROLLER}`, "Ready in"]);

        // Mistakes before the operator starts.
        for (const [file, line, expected] of [
          [CONTROLLER, "const = 1;", /error .* src\/controllers\/order.ts:1:6: .*Expected/],
          [CONTROLLER, "null.x;", /error .*Cannot read.*at src\/controllers\/order.ts:1:/],
          [CONTROLLER, "process.exit(3);", /error src\/operator.ts ended with exit code 3/],
          [TYPES, "const = 1;", /error apis\/shop.example.com\/v1\/order.ts:1:.*not valid/],
          ["src/main.ts", 'throw Error("No luck");', /No luck[^]*src\/main.ts:1:[^]*exit code 1/],
        ] as const) {
          expect(await dev.save(file, prepend(line))).toMatch(expected);
          expect(await dev.save(file, dropFirstLine)).toContain("Ready in");
        }

        // A save ends code that never finishes loading.
        edit(project, CONTROLLER, prepend("for (;;);"));
        await dev.saw(/Changed/);
        expect(await dev.save(CONTROLLER, dropFirstLine)).toContain("Ready in");

        // A CRD that the server refuses.
        said = await dev.save(TYPES, (text) => text.replace("Namespaced", "Cluster"));
        expect(said).toMatch(/config\/crds\/shop.example.com_orders.yaml: .*spec.scope.*immutable/);
        await dev.save(TYPES, (text) => text.replace("Cluster", "Namespaced"));

        // A right that it lacks, and then has.
        const list = 'await context.connection.client(secrets, "default").list();';
        await dev.save(CONTROLLER, (text) =>
          inReconcile(list)(text).replace("{ configMaps }", "{ configMaps, secrets }"),
        );
        await eventually(() =>
          expect(dev.log()).toMatch(/Order default\/one: .*forbidden.*order.ts:\d+.*\.allow\(\)/),
        );
        await dev.save(CONTROLLER, (text) =>
          text.replace(".onError(", '.allow(secrets, ["list"])$&').replace('+ "c"', '+ "d"'),
        );
        await hasMessage("hellod");
        await eventually(() => expect(dev.log()).toMatch(/Updated config\/generated/));

        // A crash while it leads. The Lease would last for an hour.
        await dev.save("src/operator.ts", (text) =>
          text.replace("leaderElection: true", "leaderElection: { leaseDurationMs: 3_600_000 }"),
        );
        const crash = 'process.kill(process.pid, "SIGKILL");';
        await dev.save(CONTROLLER, inReconcile(crash));
        await eventually(() => expect(dev.log()).toContain("the operator ended with SIGKILL"));
        await dev.save(CONTROLLER, (text) => text.replace(crash, "").replace('+ "d"', '+ "e"'));
        await hasMessage("helloe");

        // A changed webhook, and a removed one.
        await dev.save("src/webhooks/order-validation.ts", (text) =>
          text.replace("at most", "up to"),
        );
        await expect(orders.create(long)).rejects.toThrow("up to 63 characters");
        await dev.save("src/webhooks/index.ts", () => "export {};\n");
        expect((await connection.client(validatingWebhookConfigurations).list()).items).toEqual([]);
        await eventually(() => orders.create(long));

        expect(dev.log()).not.toContain("\u001b");
        expect(await dev.end("SIGINT")).toBe(0);
      });

      test("names the CRD that is in the way of a new plural", async () => {
        const project = await newProject();
        const { dev, connection } = await running(project, [...flags]);
        edit(project, CONTROLLER, (text) => text.replaceAll("api.orders", "api.purchases"));
        await dev.saw(/Waiting for a change/);
        const said = await dev.save(TYPES, (text) =>
          text.replace("@scope Namespaced", "$& @plural purchases"),
        );
        expect(said).toContain(`Run \`kubectl delete crd ${CRD}\``);
        const crds = connection.client(customResourceDefinitions);
        await crds.delete(CRD);
        await eventually(async () =>
          expect((await crds.list()).items).toMatchObject([
            { status: { acceptedNames: { kind: "Order", plural: "purchases" } } },
          ]),
        );
        expect(await dev.save(CONTROLLER, prepend("// again"))).toContain("Ready in");
      });

      test("follows the roles that are written by hand", async () => {
        const project = await newProject();
        addSecretReader(project);
        const { dev, orders } = await running(project, [...flags]);
        await orders.create(one);
        await dev.saw(/Secrets: fulfilled,rejected/);
        await dev.save(ROLES, (text) => text.replace('"getter","kind"', '"lister","kind"'));
        await eventually(() => expect(dev.log()).toContain("Secrets: rejected,fulfilled"));
        await dev.save(ROLES, () => "# None\n");
        await eventually(() => expect(dev.log()).toContain("Secrets: rejected,rejected"));
      });

      test("takes a kind through a new version, and stops serving the old one", async () => {
        const project = await newProject();
        await addApi(project, { kind: "Order", version: "v2" });
        await addWebhook(project, { kind: "Order", version: "v2", conversion: true });
        const next = TYPES.replace("v1", "v2");
        edit(project, next, (text) => text.replace("message?", "text?"));
        const rename = (from, to) => `({ spec }) => ({ spec: spec && { ${to}: spec.${from} } })`;
        edit(project, "src/webhooks/order-conversion.ts", (text) =>
          text
            .replace("(object) => object", rename("message", "text"))
            .replace("(object) => object", rename("text", "message")),
        );
        const { dev, connection, orders } = await running(project, [...flags]);
        await orders.create(one);
        const v2 = connection.client({ ...ORDERS, version: "v2" }, "default");
        expect(await v2.get("one")).toMatchObject({ spec: { text: "hello" } });

        edit(project, CONTROLLER, (text) =>
          text.replace("/v1/", "/v2/").replace("spec.message", "spec.text"),
        );
        edit(project, next, (text) => text.replace("@version v2", "$& @storageversion"));
        const said = await dev.save(TYPES, (text) =>
          text.replace("@storageversion", "@unservedversion"),
        );
        expect(said).toContain("Ready in");
        await eventually(() => expect(orders.get("one")).rejects.toThrow());
        expect(await v2.get("one")).toMatchObject({ spec: { text: "hello" } });
        const compiler = join(root, "node_modules/typescript-latest/bin/tsc");
        const checks =
          "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node";
        const sources = `--customConditions kubeloom-source src/webhooks/order-conversion.ts`;
        const types = ["--typeRoots", join(root, "node_modules/@types")];
        await run(project, [
          process.execPath,
          compiler,
          ...types,
          ...`${checks} ${sources}`.split(" "),
        ]);
        expect(await dev.end("SIGTERM")).toBe(0);
      });
    });
  }

  describeUnless(noControlPlane, "only with a real apiserver", () => {
    test("serves an extension API, across restarts", async () => {
      const project = await newProject();
      appendFileSync(
        join(project, "src/operator.ts"),
        `import { Apis, memoryStorage } from "kubeloom/apiserver";
        import { schemas } from "./generated/fake.js";
        import { orders } from "./generated/shop.example.com/v1/index.js";
        export const apis = new Apis(schemas).serve(orders, { storage: memoryStorage() });`,
      );
      edit(project, "src/main.ts", (text) =>
        prepend('import { ApiServer } from "kubeloom/apiserver";')(text)
          .replace("{ operator,", "{ apis, operator,")
          .replace(
            "manager.add(new WebhookServer",
            "manager.add(new ApiServer(apis, { ...listenOn(process.env.API_PORT), certDir: WEBHOOK_CERT_DIR }));\n$&",
          ),
      );
      const { dev, connection, orders } = await running(project, []);
      for (const round of [1, 2]) {
        await orders.create(one);
        await orders.waitForReady("one");
        await connection.client(configMaps, "default").delete("one-order");
        expect(await dev.save(CONTROLLER, prepend(`// ${round}`))).toContain("Ready in");
      }
      expect((await connection.client(customResourceDefinitions).list()).items).toEqual([]);
      await dev.end("SIGKILL");
    });

    test("is not locked out by the operator's own webhook", async () => {
      const project = await newProject();
      const hook = `import { namespaces } from "kubeloom/kubernetes/core/v1"; webhooks.validate(namespaces, { update: (_new, _old, review) => review.deny("never") });`;
      edit(project, "src/operator.ts", (text) => text + hook);
      const { dev } = await running(project, []);
      expect(await dev.save(CONTROLLER, prepend("// again"))).toContain("Ready in");
    });

    test("says what to do when its namespace is being deleted", async () => {
      const { dev, connection } = await running(await newProject(), []);
      await connection.client(namespaces).delete("shop-system");
      await eventually(async () =>
        expect(await dev.save(CONTROLLER, prepend("// again"))).toContain(
          "start `kubeloom dev` again",
        ),
      );
    });

    test("installs only missing CRDs on a cluster, and only when told to", async () => {
      const plane = await startControlPlane();
      onTestFinished(() => plane.stop());
      const { connection, kubeconfigPath: KUBECONFIG } = plane;
      const crds = connection.client(customResourceDefinitions);
      const project = await newProject();
      await addApi(project, { kind: "Region" });
      await addWebhook(project, { kind: "Order", validation: true });

      let dev = startDev(project, ["--fake"], { KUBECONFIG });
      await dev.saw(/Ready in/);
      await dev.end("SIGTERM");
      expect((await crds.list()).items).toEqual([]);
      dev = startDev(project, ["--kubeconfig", KUBECONFIG]);
      await dev.saw(/add --cluster/);

      await plane.apply(join(project, "config/crds/shop.example.com_regions.yaml"));
      const regions = await crds.get("regions.shop.example.com");
      edit(project, TYPES.replace("order", "region"), (text) => text.replace("1024", "5"));
      dev = startDev(project, ["--cluster"], { KUBECONFIG });
      const said = await dev.saw(/Ready in|Waiting for/);
      expect(said).toContain(`context kubeloom, at ${plane.url}`);
      expect(said).toMatch(
        /regions.shop.example.com, so it is left[^]*orders.shop.example.com created/,
      );
      expect(await crds.get("regions.shop.example.com")).toEqual(regions);
      const orders = connection.client(ORDERS, "default");
      await orders.create(one);
      await orders.waitForReady("one");

      // A restart takes the Lease of a killed operator, and not that of another program here.
      const held = connection.client(leases, "default");
      const spec = { holderIdentity: `${hostname()}_other` };
      const other = await held.create({ metadata: { name: "shop-admin" }, spec });
      const { uid } = (await held.get("shop")).metadata;
      const crash = 'process.kill(process.pid, "SIGKILL");';
      await dev.save(CONTROLLER, inReconcile(crash));
      await eventually(() => expect(dev.log()).toContain("ended with SIGKILL"));
      await dev.save(CONTROLLER, (text) => text.replace(crash, ""));
      await eventually(async () => expect((await held.get("shop")).metadata.uid).not.toBe(uid));
      expect(await held.get("shop-admin")).toEqual(other);

      // The user turns to another context, and changes the CRD that the loop installed.
      edit("/", KUBECONFIG, (text) => text.replace(/("current-context": )".*"/, '$1"other"'));
      expect(await dev.save(TYPES, (text) => text.replace("1024", "99"))).toContain(
        `${CRD} configured`,
      );
      expect(dev.log()).toMatch(/ configured[^]*Ready in/);
      await dev.end("SIGKILL");
      expect((await connection.client(validatingWebhookConfigurations).list()).items).toEqual([]);
      await expect(connection.client(clusterRoles).get("shop")).rejects.toThrow("not found");
    });
  });

  describeUnless(noHelm, "with a chart", () => {
    test("releases it again when one of its files changes", async () => {
      await run(folder, ["helm", "create", "web"]);
      const project = await newProject({ fromChart: join(folder, "web") });
      const { dev, connection, orders } = await running(project, ["--fake"]);
      await orders.create({ metadata: { name: "one" }, spec: {} });
      await orders.waitForReady("one");
      await dev.save("helm-charts/web/templates/_helpers.tpl", (text) =>
        text.replace("helm.sh/chart:", "edited: now\n$&"),
      );
      const services = connection.client(
        await connection.discovery.resourceFor("services"),
        "default",
      );
      await eventually(async () =>
        expect((await services.list({ labelSelector: "edited=now" })).items).toHaveLength(1),
      );
      await dev.end("SIGKILL");
    });
  });
});
