import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { connect } from "kubeloom";
import { isConditionTrue, isControlledBy, Manager } from "kubeloom/controller";
import { Clientset } from "kubeloom/kubernetes";
import { expect, onTestFinished, test, vi } from "vitest";
import { databases } from "../../generated/database/db.example.com/v1/index.js";
import { describeWithPlane } from "../../test/support/control-plane.js";
import { recordingLogger } from "../../test/support/recorders.js";
import { operator } from "./operator.js";

const options = {
  crds: ["examples/database/manifests/crds"],
  controllerManager: ["--controllers=garbage-collector-controller"],
  apiServerFlags: ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"],
  workloads: true,
};

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

describeWithPlane("the Database operator in a cluster", options, (plane) => {
  test("keeps one password through a lost label, an orphaning and a restart, under its own RBAC", async () => {
    await plane.apply("examples/database/manifests");
    const namespace = "database";
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "database", namespace });
    const [logger, writes] = [recordingLogger(), []];
    const noteWrites = (request, next) => {
      if (request.method !== "GET" && request.resource !== "leases") writes.push(request.path);
      return next(request);
    };
    const reconciled = [];
    logger.debug = ({ outcome }) => outcome && reconciled.push(outcome);

    async function start() {
      const connection = await connect({ kubeconfig, namespace, logger, middleware: [noteWrites] });
      const manager = new Manager(connection, operator);
      await operator.setup(manager);
      const stopping = new AbortController();
      const running = manager.run(stopping.signal).finally(() => connection.close());
      const stop = () => (stopping.abort(), running);
      onTestFinished(stop);
      return stop;
    }

    const { appsV1, batchV1, coreV1, policyV1 } = new Clientset(plane.connection);
    const client = plane.connection.client(databases, "default");
    const secrets = coreV1.secrets("default");
    const ready = () => client.waitFor("shop", (database) => isConditionTrue(database, "Ready"));
    const children = () =>
      Promise.all([
        secrets.get("shop-password"),
        coreV1.configMaps("default").get("shop"),
        coreV1.services("default").get("shop"),
        appsV1.statefulSets("default").get("shop"),
        policyV1.podDisruptionBudgets("default").get("shop"),
        batchV1.jobs("default").get("shop-migration"),
      ]);
    const identities = async () =>
      (await children()).map(({ metadata, data }) => [metadata.uid, data]);

    const stop = await start();
    await plane.apply("examples/database/sample.yaml");
    await ready();
    const first = await identities();

    reconciled.length = 0;
    await secrets.patch("shop-password", { metadata: { labels: null } });
    await eventually(() => expect(reconciled).toContain("success"));
    expect(await identities()).toEqual(first);

    const kubectl = ["--kubeconfig", plane.kubeconfigPath, "delete", "db/shop", "--cascade=orphan"];
    await promisify(execFile)(plane.binaries.kubectl, kubectl);
    await plane.apply("examples/database/sample.yaml");
    const successor = await ready();
    expect((await children()).filter((child) => !isControlledBy(child, successor))).toEqual([]);
    expect(await identities()).toEqual(first);

    await stop();
    writes.length = reconciled.length = 0;
    await start();
    await eventually(() => expect(reconciled).toContain("success"));
    expect([await identities(), writes]).toEqual([first, []]);

    const migration = { image: "migrate:2", command: null };
    await client.patch("shop", { spec: { disruptionBudget: false, migration } });
    await ready();
    expect(await policyV1.podDisruptionBudgets("default").find("shop")).toBeUndefined();
    const { spec } = await batchV1.jobs("default").get("shop-migration");
    expect(spec.template.spec.containers).toMatchObject([{ image: "migrate:2" }]);

    await client.delete("shop");
    await secrets.waitForDeletion("shop-password");
    expect(logger.lines.filter(({ level }) => level !== "info")).toEqual([]);
  });
});
