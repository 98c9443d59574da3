import { readFile } from "node:fs/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { connect } from "kubeloom";
import { rbacManifests } from "kubeloom/controller";
import { configMaps, namespaces, secrets } from "kubeloom/kubernetes/core/v1";
import { roleBindings } from "kubeloom/kubernetes/rbac.authorization.k8s.io/v1";
import { startControlPlane } from "kubeloom/testing";
import { expect, onTestFinished, test } from "vitest";
import { startFaultProxy } from "../../support/fault-proxy.js";
import { recordingLogger } from "../../support/recorders.js";
import { delay, eventually, manage } from "../support.js";
import { copier, original } from "./copier.js";

/** With it, the tests take minutes: 200 namespaces in each round, both planes killed, and a black hole. */
const ROUNDS = Number(process.env.KUBELOOM_SCALING_ROUNDS ?? 0);

/** What only real RBAC, real watches and a second control plane can show. */
export function scalingOut(home) {
  async function operate(options, setup, kubeconfig = home.kubeconfigPath) {
    const logger = recordingLogger();
    const connection = await connect({ kubeconfig, logger });
    onTestFinished(() => connection.close());
    const { manager, start, stop } = manage(connection, options);
    setup(manager);
    void start();
    await manager.elected;
    return { manager, stop, logs: logger.lines };
  }

  test("namespaces come and go under the derived RBAC, and leave no watch or memory behind", async () => {
    const admin = home.connection;
    const seen = new Set();
    const setup = (manager) =>
      void manager
        .controller(configMaps)
        .owns(secrets)
        .reconcile(async ({ metadata }, { applyOwned }) => {
          await applyOwned(secrets, { metadata: { name: metadata.name }, stringData: { a: "b" } });
          seen.add(metadata.namespace);
        });
    const options = { name: "teams", cache: { namespaceSelector: "team=a" } };
    await home.apply(...(await rbacManifests({ ...options, setup }, { namespace: "default" })));
    const kubeconfig = await home.kubeconfigFor({ serviceAccount: "teams" });
    const { manager, logs } = await operate(options, setup, kubeconfig);
    const watches = async () =>
      [
        ...(await admin.request({ path: "/metrics" })).matchAll(
          /^apiserver_longrunning_requests\{.*resource="(?:configmaps|secrets)",scope="namespace".*"WATCH".* (\d+)$/gm,
        ),
      ].reduce((sum, [, count]) => sum + Number(count), 0);
    setFlagsFromString("--expose-gc");
    const gc = runInNewContext("gc");
    const idle = await watches();
    const heaps = [];

    for (let round = 0; round < Math.max(ROUNDS, 1); round++) {
      const names = Array.from(
        { length: ROUNDS ? 200 : 4 },
        (_, index) => `team-${round}-${index}`,
      );
      for (const name of names) {
        await admin.client(namespaces).create({ metadata: { name, labels: { team: "a" } } });
        await admin
          .client(configMaps, name)
          .create({ metadata: { name: "a" }, data: { text: name.repeat(1000) } });
      }
      expect(seen.size).toBe(0);
      for (const name of names)
        await admin.client(roleBindings, name).create({
          metadata: { name: "teams" },
          roleRef: {
            apiGroup: "rbac.authorization.k8s.io",
            kind: "ClusterRole",
            name: "teams-namespace",
          },
          subjects: [{ kind: "ServiceAccount", name: "teams", namespace: "default" }],
        });
      await eventually(() => expect(seen.size).toBe(names.length), 120_000);
      await eventually(async () => expect(await watches()).toBe(idle + 2 * names.length));

      for (const [index, name] of names.entries()) {
        if (index % 2)
          await admin.client(namespaces).patch(name, { metadata: { labels: { team: null } } });
        else {
          // As the namespace controller would end it.
          await admin.client(namespaces).delete(name);
          const body = { ...(await admin.client(namespaces).get(name)), spec: { finalizers: [] } };
          await admin.request({ method: "PUT", path: `/api/v1/namespaces/${name}/finalize`, body });
        }
      }
      await eventually(async () => expect(await watches()).toBe(idle));
      expect(manager.cache.informers.map(({ health }) => health.size)).toEqual([0, 0, 0]);
      expect(logs.splice(0).filter(({ level }) => level === "error")).toEqual([]);
      seen.clear();
      if (ROUNDS) heaps.push((gc(), process.memoryUsage().heapUsed));
    }
    if (ROUNDS < 4) return;
    console.log(
      "Heap after each round, in kB:",
      heaps.map((bytes) => Math.round(bytes / 1000)).join(" "),
    );
    // The names of deleted namespaces are kept for a while. One ConfigMap here is five times this.
    expect((heaps.at(-1) - heaps[2]) / (ROUNDS - 3) / 200).toBeLessThan(2000);
  }, 900_000);

  test("a namespace's RoleBinding outlasts the objects whose clean-ups need it, unless it is revoked", async () => {
    const admin = home.connection;
    const [FINALIZER, HOLD] = ["example.com/clean", "configmaps.example.com/clean"];
    const cleaned = [];
    const setup = (manager) =>
      void manager
        .controller(configMaps, { labelSelector: "kept" })
        .finalizer(FINALIZER, ({ metadata }) => void cleaned.push(metadata.namespace));
    const options = { name: "keeper", cache: { namespaceSelector: "team=b" } };
    await home.apply(...(await rbacManifests({ ...options, setup }, { namespace: "default" })));
    const name = "keeper-namespace";
    const bindings = (namespace) => admin.client(roleBindings, namespace);
    const holds = (namespace, wanted) =>
      eventually(async () => {
        const binding = await bindings(namespace).find(name);
        expect(binding ? (binding.metadata.finalizers ?? []) : "gone").toEqual(wanted);
      });
    const fates = ["deleted", "emptied", "unlabelled", "revoked"];
    for (const namespace of fates) {
      await admin
        .client(namespaces)
        .create({ metadata: { name: namespace, labels: { team: "b" } } });
      await bindings(namespace).create({
        metadata: { name },
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
        subjects: [{ kind: "ServiceAccount", name: "keeper", namespace: "default" }],
      });
      await admin
        .client(configMaps, namespace)
        .create({ metadata: { name: "a", labels: { kept: "" } } });
    }
    const kubeconfig = await home.kubeconfigFor({ serviceAccount: "keeper" });
    const first = await operate(options, setup, kubeconfig);
    for (const namespace of fates) await holds(namespace, [HOLD]);

    await admin.client(configMaps, "emptied").delete("a");
    await holds("emptied", []);
    await admin.client(namespaces).patch("unlabelled", { metadata: { labels: { team: null } } });
    await holds("unlabelled", []);
    await bindings("revoked").delete(name);
    await holds("revoked", "gone");

    // In the namespace controller's worst order, while the operator is down, with an object that left the selector.
    await first.stop();
    await admin.client(configMaps, "deleted").patch("a", { metadata: { labels: null } });
    await admin.client(namespaces).delete("deleted");
    await bindings("deleted").delete(name);
    await admin.client(configMaps, "deleted").delete("a");
    const second = await operate(options, setup, kubeconfig);
    await holds("deleted", "gone");
    expect(await admin.client(configMaps, "deleted").find("a")).toBeUndefined();
    expect(cleaned).toEqual(["emptied", "deleted"]);
    expect([...first.logs, ...second.logs].filter(({ level }) => level === "error")).toEqual([]);
  });

  test("a controller copies objects to another plane, and catches up after a plane is killed", async () => {
    const east = await startControlPlane();
    onTestFinished(() => east.stop());
    const proxy = await startFaultProxy(east);
    onTestFinished(() => proxy.close());
    const [originals, copies] = [home, east].map(({ connection }) =>
      connection.client(configMaps, "default"),
    );
    const labelSelector = { "example.com/cluster": "true" };
    const publish = async (path) =>
      home.connection.client(secrets, "default").apply(
        {
          metadata: { name: "east", labels: labelSelector },
          stringData: { kubeconfig: await readFile(path, "utf8") },
        },
        { fieldManager: "test" },
      );
    const put = (name, value) =>
      originals.apply(original(name, "default/east", value), { fieldManager: "test" });
    const converged = (wanted) =>
      eventually(async () => {
        const { items } = await copies.list();
        expect(
          Object.fromEntries(items.map(({ metadata, data }) => [metadata.name, data.value])),
        ).toEqual(wanted);
      }, 60_000);

    const { manager } = await operate({ cache: { namespace: "default" } }, (manager) =>
      copier(manager.addClustersFromSecrets({ labelSelector })),
    );
    const isDown = () =>
      eventually(() => expect(manager.clusters.get("default/east").error).toBeDefined());
    await Promise.all([
      put("a", "1"),
      put("b", "1"),
      publish(proxy.kubeconfig({ token: "revoked" })),
    ]);
    await eventually(() =>
      expect(manager.clusters.get("default/east")?.cache.informers[0].health.error).toBeDefined(),
    );
    await publish(east.kubeconfigPath);
    await converged({ a: "1", b: "1" });

    await east.kill();
    await Promise.all([put("a", "2"), put("c", "1"), originals.delete("b")]);
    await isDown();
    // A cluster that read as empty would have let the clean-up finish.
    await originals.get("b");
    await east.restart();
    await converged({ a: "2", c: "1" });
    if (!ROUNDS) return;

    for (let round = 0; round < Math.min(ROUNDS, 2); round++) {
      await home.kill();
      await copies.delete("a");
      await copies.patch("c", { data: { value: "edited" } });
      await delay(5000);
      await home.restart();
      await converged({ a: "2", c: "1" });
    }

    await publish(proxy.kubeconfig());
    await eventually(() =>
      expect(proxy.requests.at(-1).headers.authorization).toContain(east.token),
    );
    proxy.blackHole();
    await put("a", "3");
    await isDown();
    proxy.heal();
    await converged({ a: "3", c: "1" });
  }, 400_000);
}
