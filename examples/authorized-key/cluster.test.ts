import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Clientset } from "../../generated/examples/index.js";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { deploy } from "../../test/support/authorized-key.js";
import { bundle } from "../../test/support/bundle.js";
import {
  describeUnless,
  describeWithPlane,
  noControlPlane,
} from "../../test/support/control-plane.js";
import { run } from "../../test/support/package.js";
import { root } from "../../test/support/paths.js";
import { noSshd, startSshd } from "../../test/support/sshd.js";
import { parsePublicKey } from "./public-key.js";
import { sampleBlock, sampleKey } from "./samples.js";

const controllerManager = !noControlPlane && (await findBinaries()).controllerManager !== undefined;
const noManager = controllerManager
  ? undefined
  : "There is no kube-controller-manager; conda-forge's kubernetes-server has it.";
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

describeWithPlane(
  "the AuthorizedKey example on a real apiserver",
  { controllerManager },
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
      test("a login works only while its AuthorizedKey exists", async () => {
        const sshd = await startSshd();
        onTestFinished(sshd.stop);
        startPod(sshd.folder);
        expect(await sshd.login()).toBe(false);

        // OpenSSH penalises a source that fails often, so the file is polled and not the login.
        const file = () => readFileSync(join(sshd.folder, "authorized_keys"), "utf8");
        await keys.create({ metadata: { name: "ops" }, data: { key: sshd.publicKey } });
        await eventually(() => expect(file()).toContain(sshd.publicKey));
        expect(await sshd.login()).toBe(true);

        await keys.delete("ops");
        await eventually(() => expect(file()).toBe(""));
        expect(await sshd.login()).toBe(false);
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
      test("the DaemonSet gives each of three nodes a pod, the tainted one too", async () => {
        const { coreV1 } = new Kubernetes(plane.connection);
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
