// The real apiserver also shows that each simulated status is one that it accepts.
import { readiness } from "kubeloom";
import { daemonSets, deployments, statefulSets } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { pods } from "kubeloom/kubernetes/core/v1";
import { FakeServer } from "kubeloom/testing";
import { describe, expect, test } from "vitest";
import { newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { schemas } from "./servers.js";

const labels = { app: "web" };
const template = (image, more?) => ({
  metadata: { labels },
  spec: { containers: [{ name: "web", image }], ...more },
});
const app = (name) => ({
  metadata: { name },
  spec: { selector: { matchLabels: labels }, template: template("web:1") },
});
const job = (name, spec?) => ({
  metadata: { name },
  spec: { template: template("job", { restartPolicy: "Never" }), ...spec },
});

function suite(server) {
  async function start(resource) {
    const { connection, workloads } = server();
    const namespace = await newNamespace(connection);
    const client = connection.client(resource, namespace);
    const stateOf = async (name) => {
      const { metadata, status, ...rest } = await client.get(name);
      const isSeen = status.observedGeneration === metadata.generation || status.startTime;
      return isSeen ? readiness({ metadata, status, ...rest }).state : "unseen";
    };
    const becomes = (name, state) =>
      expect.poll(() => stateOf(name), { timeout: 10_000 }).toBe(state);
    return { client, workloads, namespace, stateOf, becomes };
  }

  describe.for([deployments, statefulSets, daemonSets])("a $kind", (resource) => {
    test("becomes ready with no pods, and again after a change", async () => {
      const { client, becomes, namespace } = await start(resource);
      await client.create(app("web"));
      await becomes("web", "Ready");
      await client.patch("web", { spec: { template: template("web:2") } });
      await becomes("web", "Ready");
      expect((await server().connection.client(pods, namespace).list()).items).toEqual([]);
    });

    test("can be held before it exists, or in a roll-out, and released", async () => {
      const { client, workloads, namespace, stateOf, becomes } = await start(resource);
      const match = { resource, namespace, name: "web" };
      await workloads.hold(match);
      await client.create(app("web"));
      await client.create(app("other"));
      await becomes("web", "Progressing");
      await becomes("other", "Ready");
      await workloads.release(match);
      await workloads.hold(match);
      expect(await stateOf("web")).toBe("Ready");
      await client.patch("web", { spec: { template: template("web:2") } });
      await becomes("web", "Progressing");
      await workloads.release({ namespace });
      expect(await stateOf("web")).toBe("Ready");
    });

    test("can fail, and recover", async () => {
      const { client, workloads, namespace, stateOf, becomes } = await start(resource);
      await client.create(app("web"));
      await becomes("web", "Ready");
      await workloads.fail({ resource: resource.plural, namespace });
      expect(await stateOf("web")).toBe(resource === deployments ? "Failed" : "Progressing");
      await workloads.release({ namespace });
      expect(await stateOf("web")).toBe("Ready");
    });
  });

  test.for([deployments, statefulSets])("a held $kind keeps the pods it has", async (resource) => {
    const { client, workloads, namespace, becomes } = await start(resource);
    await client.create(app("web"));
    await becomes("web", "Ready");
    await workloads.hold({ namespace });
    await client.patch("web", { spec: { replicas: 3 } });
    await becomes("web", "Progressing");
    expect((await client.get("web")).status).toMatchObject({ replicas: 3, readyReplicas: 1 });
    await client.patch("web", { spec: { replicas: 0 } });
    await becomes("web", "Ready");
  });

  test("a StatefulSet rolls out only down to its partition", async () => {
    const { client, becomes } = await start(statefulSets);
    const rollTo = async (partition) => {
      const updateStrategy = { rollingUpdate: { partition } };
      await client.patch("web", { spec: { template: template("web:2"), updateStrategy } });
      await becomes("web", "Ready");
      const { status } = await client.get("web");
      return [status.updatedReplicas ?? 0, status.currentRevision === status.updateRevision];
    };
    await client.create({ ...app("web"), spec: { ...app("web").spec, replicas: 3 } });
    await becomes("web", "Ready");
    expect(await rollTo(5)).toEqual([0, false]);
    expect(await rollTo(2)).toEqual([1, false]);
    expect(await rollTo(0)).toEqual([3, true]);
  });

  test("a Job completes, runs or fails, and then stays as it ended", async () => {
    const { client, workloads, namespace, stateOf, becomes } = await start(jobs);
    await client.create(job("done", { completions: 3, completionMode: "Indexed" }));
    await becomes("done", "Ready");
    expect((await client.get("done")).status).toMatchObject({ completedIndexes: "0-2" });
    await workloads.hold({ namespace });
    await client.create(job("slow"));
    await becomes("slow", "Progressing");
    await workloads.fail({ namespace });
    await workloads.release({ namespace });
    expect([await stateOf("done"), await stateOf("slow")]).toEqual(["Ready", "Failed"]);
  });

  test("a suspended Job waits until it is resumed", async () => {
    const { client, becomes } = await start(jobs);
    await client.create(job("later", { suspend: true }));
    await expect
      .poll(async () => (await client.get("later")).status.conditions, { timeout: 10_000 })
      .toMatchObject([{ type: "Suspended", status: "True" }]);
    await client.patch("later", { spec: { suspend: false } });
    await becomes("later", "Ready");
  });
}

describe("workloads on the fake", () => {
  const server = new FakeServer({ schemas, workloads: true });
  suite(() => ({ connection: server.connect(), workloads: server.workloads }));

  test("a seed becomes ready unless it has a status, which stands as a written one does", async () => {
    const seed = (name, status?) => ({
      apiVersion: "apps/v1",
      kind: "Deployment",
      ...app(name),
      status,
    });
    const objects = [seed("a"), seed("b", { replicas: 7 })];
    const client = new FakeServer({ schemas, objects, workloads: true })
      .connect()
      .client(deployments, "default");
    const counts = async () => (await client.list()).items.map(({ status }) => status.replicas);
    expect(await counts()).toEqual([1, 7]);
    await client.patchStatus("a", { status: { replicas: 5 } });
    expect(await counts()).toEqual([5, 7]);
  });

  test("a wrong match, or a server without workloads, is refused", async () => {
    await expect(server.workloads.hold({ resource: pods })).rejects.toThrow(
      "pods are not simulated",
    );
    await expect(server.workloads.hold({ kind: "Job" })).rejects.toThrow('no option "kind"');
    await expect(new FakeServer({ schemas }).workloads.fail()).rejects.toThrow("workloads: true");
  });
});

const options = { workloads: true, controllerManager: true };
describeWithPlane("workloads on a real apiserver", options, (plane) => suite(() => plane));
