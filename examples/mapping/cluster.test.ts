import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isConditionTrue } from "kubeloom/controller";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { expect, onTestFinished, test, vi } from "vitest";
import { Clientset } from "../../generated/examples/index.js";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import { bundle } from "../../test/support/bundle.js";
import {
  describeUnless,
  describeWithPlane,
  noControlPlane,
} from "../../test/support/control-plane.js";

const missing =
  noControlPlane ??
  ((await findBinaries()).controllerManager
    ? undefined
    : "kube-controller-manager is not installed.");

const options = {
  crds: ["apis/mapping"],
  controllerManager: true,
  apiServerFlags: ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"],
};

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

describeUnless(missing, "the Mapping operator", () =>
  describeWithPlane("in a cluster", options, suite),
);

function suite(plane) {
  /** Stands in for a kubelet: runs the bundle with the Deployment's config and ServiceAccount. */
  async function deploy() {
    const built = await bundle("examples/mapping/main.ts");
    onTestFinished(built.remove);
    const objects = await plane.apply("examples/mapping/manifests");
    const find = (kind) => objects.find((each) => each.kind === kind);
    const { metadata, spec } = find("Deployment");
    const { serviceAccountName: serviceAccount, containers } = spec.template.spec;
    const [{ args, volumeMounts, ports }] = containers;
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount, namespace: metadata.namespace });
    const [{ object: config }] = parseManifests(find("ConfigMap").data["config.yaml"], "config");
    for (const { name, containerPort } of ports) expect(config[name].port).toBe(containerPort);

    async function startPod() {
      const address = { host: "127.0.0.1", port: await freePort() };
      const folder = join(built.folder, String(address.port));
      const own = args.map((arg) => arg.replace(`${volumeMounts[0].mountPath}/`, () => folder));
      const local = { ...config, health: address, metrics: address };
      writeFileSync(`${folder}config.yaml`, JSON.stringify(local));
      const child = spawn(
        process.execPath,
        [built.path, ...own, "--namespace", metadata.namespace],
        {
          env: { KUBECONFIG: kubeconfig },
          stdio: ["ignore", "ignore", "pipe"],
        },
      );
      onTestFinished(() => void child.kill("SIGKILL"));
      const pod = {
        child,
        log: "",
        get: async (path) => (await fetch(`http://127.0.0.1:${address.port}${path}`)).text(),
      };
      child.stderr.on("data", (chunk) => (pod.log += chunk));
      await eventually(async () => expect(await pod.get("/readyz")).toBe("ok"));
      return pod;
    }
    return { replicas: spec.replicas, startPod };
  }

  test(
    "creates, repairs, reports, fails over and cleans up under its own RBAC",
    { timeout: 120_000 },
    async () => {
      const { replicas, startPod } = await deploy();
      const mappings = new Clientset(plane.connection).gatewayV1.mappings("default");
      const { coreV1 } = new Kubernetes(plane.connection);
      const services = coreV1.services("default");
      const leads = (pod) => eventually(() => expect(pod.log).toContain("now the leader"));
      const prefixIs = (prefix) =>
        services.waitFor(
          "shop",
          ({ metadata }) => metadata.annotations?.["gateway.example.com/prefix"] === prefix,
        );

      expect(replicas).toBe(2);
      const first = await startPod();
      await leads(first);
      const second = await startPod();
      expect(await second.get("/metrics")).toContain(
        'leader_election_master_status{name="mapping"} 0',
      );

      await plane.apply("examples/mapping/sample.yaml");
      await mappings.waitFor("shop", (mapping) => isConditionTrue(mapping, "Ready"));
      await services.patch("shop", {
        metadata: { annotations: null },
        spec: { ports: [{ name: "http", port: 1 }] },
      });
      await services.waitFor(
        "shop",
        ({ metadata }) =>
          !metadata.managedFields.some(({ manager }) => manager.endsWith("/repair")) &&
          metadata.annotations,
      );
      expect((await prefixIs("/shop/")).spec.ports).toMatchObject([{ port: 8080 }]);
      await services.delete("shop");
      await prefixIs("/shop/");

      first.child.kill("SIGTERM");
      expect(await once(first.child, "close")).toEqual([0, null]);
      await leads(second);
      await mappings.patch("shop", { spec: { prefix: "/store/" } });
      await prefixIs("/store/");
      await mappings.waitFor("shop", (mapping) => isConditionTrue(mapping, "Ready"));
      await eventually(async () => {
        const { items } = await coreV1
          .events("default")
          .list({ fieldSelector: "reason=ServiceApplied" });
        expect(items).toHaveLength(2);
      });

      await mappings.delete("shop");
      await services.waitForDeletion("shop");
      const lines = (first.log + second.log)
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      expect(lines.filter(({ level }) => level !== "info")).toEqual([]);
      expect(await second.get("/metrics")).not.toContain('code="403"');

      await mappings.create({
        metadata: { name: "no.dots" },
        spec: { prefix: "/", selector: { a: "b" }, port: 1 },
      });
      const { status } = await mappings.waitFor("no.dots", (mapping) => mapping.status);
      expect(status.conditions).toMatchObject([{ status: "False", reason: "InvalidService" }]);
    },
  );
}
