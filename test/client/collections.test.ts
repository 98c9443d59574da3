import { inspect } from "node:util";
import { ALL_NAMESPACES, connect, WaitError } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { compact } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { recordingLogger } from "../support/recorders.js";
import {
  collect,
  containers,
  describeClient,
  failureOf,
  gadgets,
  kube,
  make,
  makeAll,
  maps,
  namespace,
  namesOf,
  spied,
} from "./scene.js";

describeClient("reading collections from a real apiserver", (plane) => {
  describe("paging", () => {
    test("list reads every page", async () => {
      await makeAll("abcde");
      await Promise.all([..."abc"].map((name) => gadgets.create({ metadata: { name } })));
      expect(namesOf((await maps.list({ pageSize: 2 })).items)).toEqual([..."abcde"]);
      expect(namesOf((await gadgets.list({ pageSize: 1 })).items)).toEqual([..."abc"]);
    });

    test("listPage reads a page at a time, and its last one has no token", async () => {
      await makeAll("abc");
      await Promise.all([..."abc"].map((name) => gadgets.create({ metadata: { name } })));
      for (const client of [maps, gadgets]) {
        const first = await client.listPage({ limit: 2, continue: undefined });
        expect(first.metadata.remainingItemCount).toBe(1);
        const last = await client.listPage({ limit: 2, continue: first.metadata.continue });
        expect([...first.items, ...last.items]).toEqual((await client.list()).items);
        expect(last.metadata).toEqual({ resourceVersion: first.metadata.resourceVersion });
      }
      const fieldSelector = { "metadata.namespace": namespace, "metadata.name": "b" };
      const selected = await kube.coreV1.configMaps(ALL_NAMESPACES).listPage({ fieldSelector });
      expect(namesOf(selected.items)).toEqual(["b"]);
      for (const limit of [0, -1, 1.5, NaN])
        await expect(maps.listPage({ limit })).rejects.toThrow("a whole number from 1");
    });

    test("iterate stops in mid-page when it is aborted", async () => {
      await makeAll("ab");
      const abort = new AbortController();
      const objects = maps.iterate({ signal: abort.signal });
      await objects.next();
      abort.abort("why");
      await expect(objects.next()).rejects.toBe("why");
    });

    const expireOnce = () => {
      let expired = false;
      return spied(async ({ path }) => {
        if (expired || !path.includes("continue=")) return;
        expired = true;
        await Promise.all([maps.delete("a"), make("z")]);
        await compact(plane);
      }).coreV1.configMaps(namespace);
    };

    test("list is still one snapshot when its token expires", async () => {
      await makeAll("abcde");
      expect(namesOf((await expireOnce().list({ pageSize: 2 })).items)).toEqual([..."bcdez"]);
    });

    test("iterate goes on where it was when its token expires", async () => {
      await makeAll("abcde");
      expect(namesOf(await collect(expireOnce().iterate({ pageSize: 2 })))).toEqual([..."abcdez"]);
    });
  });

  test("a discovered kind takes a namespace whatever its scope, but for deleting all", async () => {
    const clientOf = async (kind) =>
      plane.connection.client(await plane.connection.discovery.resourceFor(kind), namespace);
    const [local, global] = [await clientOf("roles"), await clientOf("clusterroles")];
    const object = { metadata: { name: namespace } };
    expect((await local.create(object)).metadata.namespace).toBe(namespace);
    expect((await global.create(object)).metadata.namespace).toBeUndefined();
    await expect(global.deleteCollection()).rejects.toThrow("no namespace can narrow this");
    expect(namesOf((await global.list()).items)).toContain(namespace);
  });

  describe("watch", () => {
    const next = async (events) => {
      const { type, object } = (await events.next()).value;
      return object ? `${type} ${object.metadata.name}` : type;
    };

    test("resumes, and makes up for what expired", async () => {
      const proxy = await startFaultProxy(plane);
      onTestFinished(() => proxy.close());
      await using connection = await connect({
        kubeconfig: proxy.kubeconfig(),
        logger: recordingLogger(),
      });
      await makeAll("abc");
      const abort = new AbortController();
      const events = new Clientset(connection).coreV1
        .configMaps(namespace)
        .watch({ signal: abort.signal, synced: true });
      expect([await next(events), await next(events), await next(events)]).toEqual([
        "ADDED a",
        "ADDED b",
        "ADDED c",
      ]);
      expect(await next(events)).toBe("SYNCED");
      proxy.reset();
      await maps.patch("a", { data: { k: "1" } });
      expect(await next(events)).toBe("MODIFIED a");
      proxy.blackHole();
      await Promise.all([maps.delete("b"), maps.delete("c").then(() => make("c"))]);
      await compact(plane);
      proxy.heal();
      proxy.reset();
      expect([await next(events), await next(events), await next(events)]).toEqual([
        "DELETED b",
        "DELETED c",
        "ADDED c",
      ]);
      await make("d");
      expect(await next(events)).toBe("ADDED d");
      const last = events.next();
      abort.abort();
      expect(await last).toEqual({ done: true, value: undefined });
    });

    test("from a version gives only later changes, and throws if those have expired", async () => {
      const { resourceVersion } = (await make("a")).metadata;
      await make("b");
      const events = maps.watch({ resourceVersion });
      expect(await next(events)).toBe("ADDED b");
      await events.return();
      await compact(plane);
      await expect(maps.watch({ resourceVersion }).next()).rejects.toMatchObject({ code: 410 });
    });

    test("is synced at once when there is nothing to list", async () => {
      const { resourceVersion } = (await maps.list()).metadata;
      for (const from of [{}, { resourceVersion }]) {
        const events = maps.watch({ ...from, synced: true });
        expect(await next(events)).toBe("SYNCED");
        await events.return();
      }
    });

    test("throws on a refusal, and when the connection is closed", async () => {
      const stranger = new Clientset(plane.connection.with({ impersonate: { user: "nobody" } }));
      await expect(stranger.coreV1.secrets(namespace).watch().next()).rejects.toMatchObject({
        reason: "Forbidden",
      });
      const connection = await connect({ kubeconfig: plane.kubeconfigPath });
      const waiting = new Clientset(connection).coreV1.secrets(namespace).watch().next();
      void connection.close();
      await expect(waiting).rejects.toThrow("The connection is closed");
    });

    test("waitFor and waitForDeletion", async () => {
      await maps.waitForDeletion("a");
      const ready = maps.waitFor("a", (map) => map.data?.ready);
      await make("a");
      await maps.patch("a", { data: { ready: "yes" } });
      expect((await ready).data).toEqual({ ready: "yes" });
      await expect(maps.waitForDeletion("a", { timeoutMs: 200 })).rejects.toThrow(
        /configmaps\/a did not disappear within 200 ms/,
      );
      await Promise.all([maps.waitForDeletion("a"), maps.delete("a")]);
    });

    /** The error of a short wait, tried again if a busy server did not answer in time. */
    const timedOut = (wait) =>
      vi.waitFor(async () => {
        const error = await failureOf(wait({ timeoutMs: 100 }));
        expect(error.message).not.toContain("The server has not answered");
        return error;
      }, 30_000);

    test("a wait that times out has the last state, and does not show a Secret's", async () => {
      const secrets = kube.coreV1.secrets(namespace);
      const never = (options) => secrets.waitFor("s", () => false, options);
      const missing = await timedOut(never);
      expect(missing).toMatchObject({ name: "TimeoutError", object: undefined });
      expect(missing.message).toMatch(/within 100 ms. It does not exist$/);
      const secret = await secrets.create({
        metadata: { name: "s" },
        stringData: { k: "hunter2" },
      });
      const error = await timedOut(never);
      expect([error instanceof WaitError, error.object]).toEqual([true, secret]);
      expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toContain(secret.data.k);
      const signal = AbortSignal.abort("why");
      await expect(secrets.waitForReady("s", { signal })).rejects.toBe("why");
    });

    test("waitForReady waits for the current generation, and fails as soon as the object does", async () => {
      const deployments = kube.appsV1.deployments(namespace);
      const labels = { app: "web" };
      const template = { metadata: { labels }, spec: { containers } };
      const spec = { replicas: 0, selector: { matchLabels: labels }, template };
      const report = (observedGeneration, reason) =>
        deployments.patchStatus("web", {
          status: {
            observedGeneration,
            conditions: [
              { type: "Available", status: "True" },
              { type: "Progressing", status: "True", reason },
            ],
          },
        });
      const ready = deployments.waitForReady("web");
      await deployments.create({ metadata: { name: "web" }, spec });
      const rolledOut = await report(1, "NewReplicaSetAvailable");
      expect(await ready).toEqual(rolledOut);

      await deployments.patch("web", { spec: { minReadySeconds: 1 } });
      const failing = failureOf(deployments.waitForReady("web"));
      const stuck = await report(2, "ProgressDeadlineExceeded");
      expect(await failing).toMatchObject({
        name: "FailedError",
        message: expect.stringMatching(/web will not be ready. The roll-out passed its deadline/),
        readiness: { state: "Failed" },
        object: stuck,
      });
    });

    test("waitForReady does not take a custom resource that has no status yet for ready", async () => {
      await gadgets.create({ metadata: { name: "a" } });
      const error = await timedOut((options) => gadgets.waitForReady("a", options));
      expect(error.message).toContain(
        "did not become ready within 100 ms. Waiting for its controller to write a status",
      );
    });

    test("a thousand at once all hear of a change", async () => {
      await make("first");
      const watches = Array.from({ length: 1000 }, () => maps.watch());
      await Promise.all(watches.map(next));
      await make("second");
      expect(new Set(await Promise.all(watches.map(next)))).toEqual(new Set(["ADDED second"]));
      await Promise.all(watches.map((each) => each.return()));
    });
  });
});
