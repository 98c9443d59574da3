import { connect } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { describe, expect, onTestFinished, test } from "vitest";
import { compact } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { recordingLogger } from "../support/recorders.js";
import {
  collect,
  describeClient,
  gadgets,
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

  describe("watch", () => {
    const next = async (events) => {
      const { type, object } = (await events.next()).value;
      return `${type} ${object.metadata.name}`;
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
        .watch({ signal: abort.signal });
      expect([await next(events), await next(events), await next(events)]).toEqual([
        "ADDED a",
        "ADDED b",
        "ADDED c",
      ]);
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
