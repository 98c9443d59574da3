import { fileURLToPath } from "node:url";
import { loadConfig } from "kubeloom/controller";
import { afterAll, expect, test } from "vitest";
import { credentialFolder } from "../support/loopback.js";
import { mapping, mappings, delay, onFake } from "./support.js";

const folder = credentialFolder();
afterAll(folder.remove);

const defaults = {
  name: "test",
  leaderElection: { name: "lock" },
  health: { port: 1, host: "::1" },
};
const load = (content) => loadConfig(folder.write("config.yaml", content), defaults);

const text =
  "version: 1\nleaderElection:\n  namespace: ops\nhealth: { port: 2 }\ncache:\n  namespace: [a, b]\n";

test.for([
  ["YAML", text],
  ["YAML with a byte order mark and CRLF", `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le")],
  [
    "JSON",
    '{"leaderElection":{"namespace":"ops"},"health":{"port":2},"cache":{"namespace":["a","b"]}}',
  ],
])("%s is laid over the code's options, setting by setting", async ([, content]) => {
  expect(await load(content)).toEqual({
    name: "test",
    leaderElection: { name: "lock", namespace: "ops" },
    health: { port: 2, host: "::1" },
    cache: { namespace: ["a", "b"] },
  });
});

test.for([
  ["# nothing\n", { name: "lock" }],
  ["leaderElection: true", { name: "lock" }],
  ["leaderElection: false", false],
  ["leaderElection: { shards: 16 }", { name: "lock", shards: 16 }],
])("%j leaves the election as %j", async ([content, expected]) => {
  expect((await load(content)).leaderElection).toEqual(expected);
});

test.for([
  [
    "version: 1\nleaderElect: true",
    "config.yaml:2: leaderElect: not a setting; the settings here are version, leaderElection",
  ],
  ["version: 2", ":1: version: this release reads only version 1"],
  [
    "leaderElection:\n  retryPeriodMs: 2s",
    ":2: leaderElection.retryPeriodMs: expected a whole number of milliseconds",
  ],
  ["health:\n  port: 70000", ":2: health.port: expected a port number"],
  ['health: { port: "8081" }', ":1: health.port: expected a port number, without quotes"],
  ["metrics: { host: x }", ":1: metrics.port: missing"],
  ["metrics: [8080]", ":1: metrics: expected an object"],
  ["cache:\n  namespace: []", ":2: cache.namespace: cannot be empty"],
  ["cache:\n  labelSelector: a in b", ":2: cache.labelSelector: Invalid label selector"],
  ["controllers:\n  mapping:\n    concurrency: 0", ":3: controllers.mapping.concurrency: expected"],
  ["events: true\n---\nevents: false", ":3: a config file holds only one document"],
  ["health: {", "not valid YAML"],
])("%j is refused", async ([content, message]) => {
  await expect(load(content)).rejects.toThrow(message);
});

test("a file of format 1, with every setting of release 0.1.0, opens whole", async () => {
  const path = fileURLToPath(new URL("fixtures/config-format-1.yaml", import.meta.url));
  const options = await loadConfig(path, { name: "test" });
  expect(options).toEqual({
    name: "test",
    leaderElection: {
      name: "mapping",
      namespace: "mapping",
      leaseDurationMs: 30_000,
      renewDeadlineMs: 20_000,
      retryPeriodMs: 4000,
    },
    cache: {
      namespace: ["team-a", "team-b"],
      labelSelector: "example.com/shard=a",
      resyncMs: 36_000_000,
    },
    health: { port: 8081, host: "127.0.0.1" },
    metrics: { port: 8080, host: "127.0.0.1" },
    events: false,
    controllers: {
      mapping: { concurrency: 16, timeoutMs: 60_000, backoff: { initialMs: 10, maxMs: 300_000 } },
    },
    cacheSyncTimeoutMs: 60_000,
    shutdownTimeoutMs: 20_000,
  });
  const { manager } = onFake(options);
  manager.controller(mappings).reconcile(() => {});
  expect(
    manager
      .rules()
      .map(({ namespace }) => namespace)
      .sort(),
  ).toEqual(["mapping", "team-a", "team-b"]);
});

test("a missing file is named", async () => {
  await expect(loadConfig(`${folder.path}/none.yaml`, defaults)).rejects.toThrow(
    /config file .*none.yaml/,
  );
});

test("a controller's settings replace those in the code", async () => {
  const file = folder.write("tuning.yaml", "controllers: { mapping: { concurrency: 2 } }");
  const { manager, client, settle } = onFake(await loadConfig(file, { name: "test" }));
  let [running, most] = [0, 0];
  manager.controller(mappings, { concurrency: 8 }).reconcile(async () => {
    most = Math.max(most, ++running);
    await delay(2);
    running--;
  });
  for (const name of "abcd") await client.create(mapping(name));
  await settle();
  expect(most).toBe(2);
});
