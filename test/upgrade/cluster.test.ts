// Everything about upgrades that needs a real apiserver shares this file's one plane.
import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { commandTests } from "./commands.js";
import { convert, migrateTests } from "./migrate.js";
import { casesOf, judge } from "./property.js";
import { group } from "./support.js";

vi.setConfig({ testTimeout: 120_000 });

// As in a real cluster, a write starts from the cached object, which is converted already.
// One kind is not cached, so that its page tokens can expire.
const options = { apiServerFlags: ["--watch-cache=true", `--watch-cache-sizes=pages.${group}#0`] };

describeWithPlane("on a real apiserver", options, (plane) => {
  let server;
  const hooks = {
    refuses: undefined,
    at: (path) => ({
      url: `https://127.0.0.1:${server.address().port}${path}`,
      caBundle: btoa(plane.ca.cert),
    }),
  };
  function answer(path, { object, objects, desiredAPIVersion }) {
    if (path.startsWith("/deny"))
      return { allowed: false, status: { message: `not today: ${JSON.stringify(object.spec)}` } };
    if (hooks.refuses && objects.some(hooks.refuses)) return { result: { status: "Failure" } };
    const convertedObjects = objects.map((each) => convert(each, desiredAPIVersion));
    return { result: { status: "Success" }, convertedObjects };
  }
  beforeAll(async () => {
    server = createServer(await plane.ca.issueServer(), async (incoming, outgoing) => {
      const { request, ...frame } = await json(incoming);
      const response = { uid: request.uid, ...answer(incoming.url, request) };
      outgoing.setHeader("content-type", "application/json");
      outgoing.end(JSON.stringify({ ...frame, response }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
  });
  afterAll(() => void server?.close().closeAllConnections());

  describe("migrate", () => migrateTests(plane, hooks));

  describe("the commands", () => commandTests(plane));

  const count = Number(process.env.KUBELOOM_UPGRADE_CASES ?? 0);
  test.runIf(count > 0)(
    "a change that passes keeps every object",
    { timeout: 3_600_000 },
    async () => {
      const seed = Number(process.env.KUBELOOM_SEED ?? 1);
      const tally = await judge(plane.connection, casesOf(seed, count), 16);
      console.log(tally);
      expect(Math.min(...Object.values(tally))).toBeGreaterThan(0);
    },
  );
});
