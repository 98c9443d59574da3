import { expect, test } from "vitest";
import { compact } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { eventually, scene } from "./harness.js";

describeWithPlane("an informer on a server that fails", {}, (plane) => {
  /** Runs `changes` while the informer is cut off, and lets its version expire. */
  async function outage({ proxy, informer, replay }, changes) {
    await informer.waitForSync();
    proxy.blackHole();
    await changes();
    await compact(plane);
    replay.events.length = 0;
    proxy.heal();
    proxy.reset();
  }

  test("delivers deletes that it missed, with the last known object, after a 410", async (context) => {
    const stage = await scene(plane, context);
    const deleted = [];
    stage.informer.addEventHandler({ onDelete: (object) => deleted.push(object.data) });
    await outage(stage, async () => {
      await stage.direct.patch("a", { data: { text: "unseen" } });
      await stage.direct.delete("a");
      await stage.direct.patch("b", { data: { text: "new" } });
    });
    await stage.converges();
    expect(stage.replay.events.slice(0, -1)).toEqual(["delete a", "update b"]);
    expect([deleted, stage.informer.health.relists, stage.logger.lines]).toEqual([
      [{ text: "é€🙂" }],
      1,
      [],
    ]);
  });

  test("delivers a missed recreation as a delete and an add", async (context) => {
    const stage = await scene(plane, context);
    await outage(stage, () => stage.direct.delete("b").then(() => stage.make("b")));
    await stage.converges();
    expect(stage.replay.events.slice(0, -1)).toEqual(["delete b", "add b"]);
  });

  test("survives the apiserver being killed and restarted", async (context) => {
    const { informer, direct, converges } = await scene(plane, context);
    await informer.waitForSync();
    await plane.kill();
    await eventually(() => expect(informer.health.errors).toBeGreaterThan(1));
    await plane.restart();
    await direct.delete("a");
    await converges();
  });

  test.for([
    { refusal: "an in-band 500", flags: ["--watch-cache=true"] },
    { refusal: "a 422", flags: ["--watch-cache=true", "--feature-gates=WatchList=false"] },
  ])(
    "lists by pages, quietly, when a streaming list gets $refusal",
    async ({ refusal, flags }, context) => {
      await plane.restart({ apiServerFlags: flags });
      const query = {
        watch: true,
        sendInitialEvents: true,
        resourceVersionMatch: "NotOlderThan",
        allowWatchBookmarks: true,
      };
      const first = async () => {
        for await (const chunk of await plane.connection.stream({
          path: "/api/v1/configmaps",
          query,
        }))
          return JSON.parse(String(chunk).split("\n")[0]).object.code;
      };
      const code = await eventually(() =>
        first().catch((error) => (error.code === 429 ? Promise.reject(error) : error.code)),
      );
      // An etcd that can report its progress has no reason for the in-band 500.
      if (code === undefined) context.skip("this etcd serves streaming lists from the watch cache");
      expect(refusal).toContain(String(code));
      const { informer, logger, converges, lists } = await scene(plane, context);
      await informer.waitForSync();
      await converges();
      expect(lists().map((request) => request.query.get("limit"))).toEqual([null, "500"]);
      expect(logger.lines).toEqual([]);
    },
  );
});
