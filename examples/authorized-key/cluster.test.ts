import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Clientset, SharedInformerFactory } from "../../generated/examples/index.js";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { deploy } from "../../test/support/authorized-key.js";
import { bundle } from "../../test/support/bundle.js";
import {
  describeUnless,
  describeWithPlane,
  noControlPlane,
} from "../../test/support/control-plane.js";
import { recordingLogger } from "../../test/support/recorders.js";
import { run } from "../../test/support/package.js";
import { root } from "../../test/support/paths.js";
import { noSshd, startSshd } from "../../test/support/sshd.js";
import { parsePublicKey } from "./public-key.js";
import { Controller } from "./controller.js";
import { sampleBlock, sampleKey, sampleLine } from "./samples.js";

const controllerManager = !noControlPlane && (await findBinaries()).controllerManager !== undefined;
const noManager = controllerManager
  ? undefined
  : "There is no kube-controller-manager; conda-forge's kubernetes-server has it.";
const eventually = (check, interval = 50) => vi.waitFor(check, { timeout: 30_000, interval });

describeWithPlane(
  "the AuthorizedKey example on a real apiserver",
  {
    controllerManager,
    apiServerFlags: [
      `--admission-control-config-file=${import.meta.dirname}/fixtures/limited-priorities.yaml`,
    ],
  },
  (plane) => {
    let built, deployed, keys;
    beforeAll(async () => {
      built = await bundle("examples/authorized-key/main.ts");
      deployed = await deploy(plane, built);
      keys = new Clientset(plane.connection).nodeV1alpha1.authorizedKeys();
    });
    afterAll(() => built?.remove());

    function startPod(folder) {
      const pod = deployed.startPod(folder);
      onTestFinished(() => pod.kill("SIGKILL"));
      return pod;
    }

    test("the bundle holds no generator, fake or schema", () => {
      const unwanted =
        /^generator\/|runtime\/testing|fake\.ts|\/(typescript|ts-morph|openapi-typescript|prettier)\//;
      expect(built.inputs).toContain("examples/authorized-key/controller.ts");
      expect(built.inputs.filter((input) => unwanted.test(input))).toEqual([]);
    });

    describeUnless(noSshd, "beside a real sshd", () => {
      async function node() {
        const sshd = await startSshd();
        onTestFinished(sshd.stop);
        const path = join(sshd.folder, "authorized_keys");
        const file = () => readFileSync(path, "utf8");
        return {
          ...sshd,
          path,
          file,
          line: sampleLine("ops", sshd.publicKey.trim()),
          // OpenSSH penalises a source that fails often, so the file is polled and not the login.
          becomes: (text) => eventually(() => expect(file()).toBe(text)),
          grant: () => keys.create({ metadata: { name: "ops" }, data: { key: sshd.publicKey } }),
        };
      }

      /** Runs the controller in this process, under its own account, with short delays. */
      async function runController(file, middleware) {
        const logger = recordingLogger();
        const connection = await connect({ kubeconfig: deployed.kubeconfig, logger });
        const through = connection.with({ middleware });
        const factory = new SharedInformerFactory(through);
        const cached = factory.node.v1alpha1.authorizedKeys();
        const controller = new Controller(cached, {
          file,
          connection: through,
          logger,
          batchMs: 1,
          driftCheckMs: 10,
        });
        const stopping = new AbortController();
        const running = Promise.all([
          factory.start(stopping.signal),
          controller.run(1, stopping.signal),
        ]);
        const stop = () => (stopping.abort(), running);
        onTestFinished(() => stop().finally(() => connection.close()));
        return { stop, informer: cached.informer };
      }

      async function deleteCrd() {
        const path =
          "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/authorizedkeys.node.chrishein.com";
        await plane.connection.request({ method: "DELETE", path });
        await eventually(() =>
          expect(plane.connection.request({ method: "GET", path })).rejects.toThrow("not found"),
        );
      }
      const installCrd = () => plane.apply(join(root, "apis/authorized-key"));

      test("a login works only while its AuthorizedKey exists", async () => {
        const { folder, login, grant, line, becomes } = await node();
        startPod(folder);
        expect(await login()).toBe(false);
        await grant();
        await becomes(line);
        expect(await login()).toBe(true);
        await keys.delete("ops");
        await becomes("");
        expect(await login()).toBe(false);
      });

      test("a key of format 1 is migrated, and then revoked although comment lines were stripped", async () => {
        const { path, file, publicKey, login, grant, line, becomes } = await node();
        writeFileSync(path, `# mine\n${sampleBlock("ops", publicKey.trim())}`);
        await grant();
        const { stop } = await runController(path);
        await becomes(`# mine\n${line}`);
        await stop();
        writeFileSync(path, file().replace(/^#.*\n/gm, ""));
        expect(await login()).toBe(true);
        await keys.delete("ops");
        await runController(path);
        await becomes("");
        expect(await login()).toBe(false);
      });

      test("no line is lost that a shell appends while keys change", async () => {
        const { path, file, publicKey, login } = await node();
        writeFileSync(path, "");
        const { stop } = await runController(path);
        const script =
          'for n in $(seq 1500); do { [ $((n % 10)) != 0 ] || sleep 0.005; echo "# $n"; } >> "$0"; done; printf %s "$1" >> "$0"';
        const shell = spawn("sh", ["-c", script, path, publicKey], { stdio: "ignore" });
        onTestFinished(() => void shell.kill());
        do {
          await keys.create({ metadata: { name: "busy" }, data: { key: sampleKey("busy") } });
          await eventually(() => expect(file()).toContain("busy"), 2);
          await keys.delete("busy");
          await eventually(() => expect(file()).not.toContain("busy"), 2);
        } while (shell.exitCode === null);
        await stop();
        const expected = Array.from({ length: 1500 }, (_, index) => `# ${index + 1}\n`);
        expect(
          file()
            .split(/(?<=\n)/)
            .sort(),
        ).toEqual([...expected, publicKey].sort());
        expect(await login()).toBe(true);
      });

      test("a CRD that is deleted while one node is cut off and one is down revokes on both", async () => {
        const { path, folder, login, grant, line, becomes } = await node();
        let link = new AbortController();
        const cable = async (request, next) => {
          link.signal.throwIfAborted();
          return next({
            ...request,
            signal: AbortSignal.any([request.signal, link.signal].filter(Boolean)),
          });
        };
        const { informer } = await runController(path, [cable]);
        await grant();
        await becomes(line);
        link.abort(new Error("The network is down"));
        await eventually(() => expect(informer.health.connected).toBe(false));
        onTestFinished(installCrd);
        await deleteCrd();
        expect(await login()).toBe(true);

        link = new AbortController();
        await becomes("");
        expect(await login()).toBe(false);

        const restarted = join(mkdtempSync(join(folder, "other-")), "authorized_keys");
        writeFileSync(restarted, `${line}mine\n`);
        startPod(join(restarted, ".."));
        await eventually(() => expect(readFileSync(restarted, "utf8")).toBe("mine\n"));

        await installCrd();
        await keys.create({ metadata: { name: "new" }, data: { key: sampleKey("new") } });
        await becomes(sampleLine("new"));
        await eventually(() =>
          expect(readFileSync(restarted, "utf8")).toBe(`mine\n${sampleLine("new")}`),
        );
        await keys.delete("new");
      });
    });

    test("revokes at start what was deleted meanwhile, and exits 0 on SIGTERM", async () => {
      const folder = mkdtempSync(join(built.folder, "ssh-"));
      const file = join(folder, "authorized_keys");
      writeFileSync(file, `${sampleBlock("gone")}mine`);
      const pod = startPod(folder);
      await eventually(() => expect(readFileSync(file, "utf8")).toBe("mine"));
      pod.kill("SIGTERM");
      expect(await once(pod, "exit")).toEqual([0, null]);
    });

    test("the demo runs on a real cluster, and leaves no object", async () => {
      const demo = [
        "hack/run",
        "examples/authorized-key/demo.ts",
        "--kubeconfig",
        plane.kubeconfigPath,
      ];
      expect(await run(root, demo)).toMatch(/with the cluster[^]*Delete bob-/);
      expect((await keys.list()).items).toEqual([]);
    });

    test("the ServiceAccount can read keys, and neither write them nor read Secrets", async () => {
      const connection = await connect({ kubeconfig: deployed.kubeconfig });
      onTestFinished(() => connection.close());
      const own = new Clientset(connection).nodeV1alpha1.authorizedKeys();
      const forbidden = { reason: "Forbidden" };
      await expect(own.list()).resolves.toHaveProperty("items");
      await expect(
        own.create({ metadata: { name: "a" }, data: { key: sampleKey("a") } }),
      ).rejects.toMatchObject(forbidden);
      await expect(
        new Kubernetes(connection).coreV1.secrets("authorized-key").list(),
      ).rejects.toMatchObject(forbidden);
    });

    describe("the schema and the controller", () => {
      const key = sampleKey("a");
      const bare = key.replace(" a@example.com", "");
      const submit = (text) =>
        keys.create({ metadata: { name: "a" }, data: { key: text } }, { dryRun: true });

      test.for([
        key,
        bare,
        `${key}\n`,
        `${bare}\r\n`,
        `${key} \n`,
        `${bare}\tZoë <z@example.com> #1`,
      ])("both take %j", async (text) => {
        await submit(text);
        expect(parsePublicKey(text)).toBe(text.trim());
      });

      test.for([
        ["nothing", ""],
        ["a second key", `${key}\n${key}`],
        ["a blank line", `${key}\n\n`],
        ["a first blank line", `\n${key}`],
        ["a carriage return", `${key}\r${key}`],
        ["a Unicode line break", `${key}\u2028${key}`],
        ["a NUL", `${key}\0`],
        ["options", `command="true" ${key}`],
        ["a flag", `cert-authority ${key}`],
        ["a marker line", `${key}\n# <<< end a >>>`],
        ["a marker in the comment", `${key} # <<< end a >>>`],
        ["an unknown type", key.replace("ed25519", "dss")],
        ["a very long comment", key.padEnd(8193, "x")],
      ])("both refuse %s", async ([, text]) => {
        await expect(submit(text)).rejects.toMatchObject({ reason: "Invalid" });
        expect(() => parsePublicKey(text)).toThrow("data.key");
      });
    });

    describeUnless(noManager, "with the real controller manager", () => {
      test("the DaemonSet gives each of three nodes a pod, the tainted one too, where its class needs a quota", async () => {
        const { coreV1 } = new Kubernetes(plane.connection);
        const critical = {
          priorityClassName: "system-node-critical",
          containers: [{ name: "a", image: "a" }],
        };
        await expect(
          coreV1.pods("default").create({ metadata: { name: "a" }, spec: critical }),
        ).rejects.toThrow("insufficient quota");
        const taints = ["NoSchedule", "NoExecute"].map((effect) => ({ key: "dedicated", effect }));
        for (const [name, spec] of Object.entries({ a: {}, b: {}, tainted: { taints } })) {
          await coreV1.nodes().create({ metadata: { name }, spec });
        }
        const nodeOf = ({ spec }) =>
          spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
            .nodeSelectorTerms[0].matchFields[0].values[0];
        await eventually(async () => {
          const { items } = await coreV1.pods("authorized-key").list();
          expect(items.map(nodeOf).sort()).toEqual(["a", "b", "tainted"]);
        });
      });
    });
  },
);
