import { events } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { eventually, gate, mapping, mappings, onFake } from "./support.js";

async function setUp(options) {
  const fake = onFake(options);
  const object = await fake.client.create(mapping("a"));
  await fake.settle();
  fake.server.clearActions();
  const record = async (message, about = object) => {
    fake.manager.events.record(about, "Warning", "Broken", message);
    await fake.server.quiet();
  };
  return { ...fake, object, record, stored: () => fake.server.objects(events) };
}

test("a repeat raises the count, also after the Event has expired", async () => {
  const { core, object, record, stored } = await setUp();
  await record("same");
  await record("same");
  const involvedObject = { kind: "Mapping", name: "a", uid: object.metadata.uid };
  expect(stored()).toMatchObject([
    { count: 2, type: "Warning", source: { component: "test" }, involvedObject },
  ]);
  await core.events("default").delete(stored()[0].metadata.name);
  await record("same");
  expect(stored()).toMatchObject([{ count: 3 }]);
});

test("from the tenth message on, similar events are combined", async () => {
  const { record, stored } = await setUp();
  for (let index = 1; index <= 12; index++) await record(`try ${index}`);
  expect(stored()).toHaveLength(10);
  expect(stored().filter(({ count }) => count > 1)).toMatchObject([
    { count: 3, message: "(combined from similar events): try 12" },
  ]);
});

test("one object's flood is limited, and silences no other", async () => {
  const { server, client, record } = await setUp();
  for (let index = 0; index < 40; index++) await record("same");
  expect(server.writes).toHaveLength(25);
  await record("same", await client.create(mapping("b")));
  expect(server.writes.at(-1)).toMatchObject({ verb: "create", resource: "events" });
});

test("a cluster-scoped object with an odd name gets its Event in default", async () => {
  const { record, stored } = await setUp();
  const metadata = { name: `system:${"Long".repeat(80)}`, uid: "1" };
  await record("x".repeat(5000), {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata,
  });
  const [{ metadata: own, message }] = stored();
  expect(own).toMatchObject({
    namespace: "default",
    name: expect.stringMatching(/^[a-z0-9.-]{1,253}$/),
  });
  expect(message).toHaveLength(1024);
});

test("while the server hangs, a bounded number wait, and the loss is logged once", async () => {
  const { manager, server, object, logs, stored } = await setUp();
  const answered = gate();
  server.always({ resource: events }).delay(answered);
  for (let index = 0; index < 5000; index++) {
    const metadata = { ...object.metadata, uid: String(index) };
    manager.events.record({ ...object, metadata }, "Normal", "Seen", "");
  }
  answered.open();
  await server.quiet({ timeoutMs: 30_000 });
  expect(stored()).toHaveLength(1000);
  expect(logs).toMatchObject([{ level: "warn", message: "An Event was dropped" }]);
});

test("an outage is retried, and a refusal is final", async () => {
  const { server, record, logs, stored } = await setUp();
  server.once({ resource: events }).fail("Forbidden");
  await record("refused");
  server.once({ resource: events }).fail("ServiceUnavailable");
  await record("delayed");
  await eventually(() => expect(stored()).toMatchObject([{ message: "delayed" }]));
  expect(logs).toMatchObject([{ err: { reason: "Forbidden" } }]);
});

test("what waits at a stop is still sent", async () => {
  const { manager, object, stop, stored } = await setUp();
  for (const message of "abcde") manager.events.record(object, "Normal", "Seen", message);
  await stop();
  expect(stored()).toHaveLength(5);
});

test("events: false sends none", async () => {
  const { manager, server, client, settle } = onFake({ events: false });
  manager.controller(mappings).reconcile((_, context) => context.recordEvent("Normal", "Seen", ""));
  await client.create(mapping("a"));
  await settle();
  expect(server.objects(events)).toEqual([]);
});
