import { setTimeout as delay } from "node:timers/promises";
import { Clientset } from "kubeloom/kubernetes";
import { describe, expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { failure } from "../support/fault-proxy.js";
import { gadgetKind } from "../support/gadgets.js";
import { eventually, scene } from "./harness.js";

const isStreamingList = ({ query }) => query.has("sendInitialEvents");

describeWithPlane("an informer behind a faulty network", {}, (plane) => {
  async function synced(context, options) {
    const stage = await scene(plane, context, options);
    await stage.informer.waitForSync();
    return stage;
  }

  describe.concurrent("converges after", () => {
    test("a black hole, which it notices by itself", async (context) => {
      const { proxy, informer, make, converges } = await synced(context);
      proxy.blackHole();
      await make("unseen");
      await eventually(() =>
        expect(informer.health.error?.message).toContain(
          "has not answered a ping, or sent anything, for 12000 ms",
        ),
      );
      proxy.heal();
      await converges();
    });

    test("ten seconds of in-band 500s", async (context) => {
      const { proxy, direct, informer, converges } = await synced(context);
      proxy.intercept = ({ query }) =>
        query.has("watch") && {
          status: 200,
          body: { type: "ERROR", object: failure(500, "InternalError") },
        };
      proxy.reset();
      await direct.delete("a");
      await delay(10_000);
      expect(informer.health.error.message).toContain("injected InternalError");
      proxy.heal();
      await converges();
    });

    test("a streaming list whose end marker never comes", async (context) => {
      const prepare = (proxy) => {
        proxy.intercept = ({ headers }) =>
          void (headers[":path"] = headers[":path"].replace("allowWatchBookmarks=true", ""));
      };
      const { converges, lists } = await synced(context, { prepare });
      await converges();
      expect(lists().map(isStreamingList)).toEqual([true, false]);
    });

    test("a server that went back in time, and accepts a watch from its future", async (context) => {
      const { proxy, make, informer, replay, lister, direct } = await synced(context);
      proxy.relay = (chunk, { write }) =>
        write(`${String(chunk).replace(/"resourceVersion":"/, "$&9999")}`);
      await make("future");
      await eventually(() => expect(replay.events).toContain("add future"));
      proxy.heal();
      proxy.reset();
      await direct.delete("future");
      await eventually(() => expect(lister.list()).toHaveLength(3));
      expect(informer.health.relists).toBe(1);
    });

    test("a reset in the middle of an event, without listing again", async (context) => {
      const { proxy, make, replay, converges, lists } = await synced(context);
      proxy.relay = async (chunk, { write }) => {
        await write(chunk.subarray(0, chunk.length >> 1));
        await delay(50);
        proxy.heal();
        proxy.reset();
      };
      await make("cut");
      await converges();
      expect(replay.events.filter((event) => event === "add cut")).toHaveLength(1);
      expect([lists().length, proxy.dials()]).toEqual([1, 2]);
    });

    test("429s, whose Retry-After it waits out", async (context) => {
      const { proxy, make, converges, lists } = await synced(context);
      proxy.intercept = () =>
        proxy.requests.length <= 3 && {
          status: 429,
          headers: { "retry-after": "2" },
          body: failure(429, "TooManyRequests"),
        };
      proxy.reset();
      await make("during");
      await converges();
      const [, first, second, third] = proxy.requests.map(({ at }) => at);
      expect(Math.min(second - first, third - second)).toBeGreaterThan(1990);
      expect(lists()).toHaveLength(1);
    });

    test("watches that close at once", async (context) => {
      const { proxy, make, converges } = await synced(context);
      proxy.intercept = ({ query }) =>
        query.has("watch") && {
          status: 200,
          body: {
            type: "BOOKMARK",
            object: { metadata: { resourceVersion: query.get("resourceVersion") } },
          },
        };
      proxy.reset();
      await make("during");
      await delay(4000);
      proxy.heal();
      await converges();
    });

    test("a line that is not JSON", async (context) => {
      const { proxy, make, converges } = await synced(context);
      proxy.relay = (_chunk, { write }) => (proxy.heal(), write("<html>\n"));
      await make("garbled");
      await converges();
    });

    test("characters split across chunks", async (context) => {
      const prepare = (proxy) => {
        proxy.relay = async (chunk, { write }) => {
          let start = 0;
          for (let at = 0; at < chunk.length; at++) {
            if (chunk[at] >= 0x80)
              await write(chunk.subarray(start, (start = at + 1))).then(() => delay(1));
          }
          await write(chunk.subarray(start));
        };
      };
      const { make, converges } = await synced(context, { prepare });
      await make("live");
      await converges();
    });

    test("handlers that throw, reject or hang", async (context) => {
      const { informer, direct, logger, converges } = await synced(context);
      const hung = new Promise((resolve) => context.onTestFinished(resolve));
      informer.addEventHandler({ onAdd: () => hung });
      informer.addEventHandler({ onDelete: () => JSON.parse("{") });
      informer.addEventHandler({ onDelete: () => Promise.reject(new Error("late")) });
      await direct.delete("a");
      await direct.delete("b");
      await converges();
      expect(logger.lines.map(({ message, event }) => `${message}: ${event}`)).toEqual(
        Array(4).fill("An event handler failed: delete"),
      );
    });

    test("a revoked token that is rotated a little later", async (context) => {
      const prepare = (proxy) => {
        proxy.intercept = ({ headers }) => void (headers.authorization = `Bearer ${plane.token}`);
        return { tokenFile: proxy.folder.write("token", "old") };
      };
      const { proxy, make, informer, replay, converges } = await synced(context, { prepare });
      // From here on the apiserver itself judges the token.
      proxy.heal();
      proxy.reset();
      await make("during");
      await eventually(() => expect(informer.health.errors).toBeGreaterThan(4));
      expect(informer.health.error.cause.reason).toBe("Unauthorized");
      const sent = proxy.requests.length;
      proxy.folder.write("token", plane.token);
      await eventually(() => expect(replay.events).toContain("add during"));
      expect(proxy.requests.length - sent).toBeLessThanOrEqual(2);
      await converges();
    });

    test("a streaming list that is cut off before its end marker", async (context) => {
      const prepare = (proxy) => {
        proxy.relay = async (_chunk, { write, end }) => {
          proxy.heal();
          await write(
            '{"type":"ADDED","object":{"metadata":{"name":"ghost","namespace":"x","uid":"1","resourceVersion":"1"}}}\n',
          );
          end();
        };
      };
      const { replay, converges } = await synced(context, { prepare });
      await converges();
      expect(replay.events.slice(0, -1)).toEqual(["add a", "add b", "add c"]);
    });

    test("a CRD that is installed late, removed and installed again", async (context) => {
      const { resource, crd } = gadgetKind();
      const { cache, informer, lister, logger, make, converges } = await scene(plane, context, {
        resource,
        seed: "",
      });
      const advice = "Install the CRD gadgets.test.example.com with version v1";
      await eventually(() =>
        expect(logger.lines).toMatchObject([
          { level: "error", message: expect.stringContaining(advice) },
        ]),
      );
      await expect(cache.waitForCacheSync({ timeoutMs: 10 })).rejects.toThrow(advice);
      const definitions = new Clientset(
        plane.connection,
      ).apiextensionsV1.customResourceDefinitions();
      await plane.apply(crd);
      await make("a");
      await converges();
      await definitions.delete(crd.metadata.name);
      await definitions.waitForDeletion(crd.metadata.name);
      await eventually(() =>
        expect([lister.list(), informer.health.error?.cause.code]).toEqual([[], 404]),
      );
      await plane.apply(crd);
      await make("a");
      await converges();
    });

    test("RBAC that is granted late, as its error advises", async (context) => {
      const prepare = () => ({ token: plane.token, as: "late" });
      const { cache, namespace, logger, lister, converges } = await scene(plane, context, {
        prepare,
      });
      const advice = `Grant { apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] } with a Role in namespace "${namespace}"`;
      await eventually(() => expect(logger.lines[0]?.message).toContain(advice));
      await expect(cache.waitForCacheSync(AbortSignal.timeout(10))).rejects.toThrow(advice);
      expect(() => lister.list()).toThrow(advice);
      const { rbacV1 } = new Clientset(plane.connection);
      const metadata = { name: "late" };
      await rbacV1.roles(namespace).create({
        metadata,
        rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }],
      });
      await rbacV1.roleBindings(namespace).create({
        metadata,
        roleRef: { apiGroup: "", kind: "Role", name: "late" },
        subjects: [{ kind: "User", name: "late" }],
      });
      await converges();
    });
  });
});
