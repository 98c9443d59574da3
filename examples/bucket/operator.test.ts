import fc from "fast-check";
import { findCondition, renderRbac } from "kubeloom/controller";
import { configMaps, events } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { startOperator } from "kubeloom/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { schemas } from "../../generated/bucket/fake.js";
import { buckets } from "../../generated/bucket/s3.example.com/v1/index.js";
import { memoryStore } from "../../test/support/memory-store.js";
import { recordingLogger } from "../../test/support/recorders.js";
import { bucketOperator } from "./operator.js";
import { ownName } from "./ownership.js";
import { StoreError } from "./store.js";
import { desiredTags, OWNER } from "./tags.js";

const pollMs = 60_000;
const outage = () => Promise.reject(new StoreError("answer", "ECONNREFUSED"));
const refusal = () => Promise.reject(new StoreError("answer", "AccessDenied", 403));
const usersTags = (tags) =>
  Object.fromEntries([...tags].filter(([key]) => !key.startsWith("s3.example.com/")));

async function start() {
  vi.useFakeTimers();
  const store = memoryStore();
  const options = { schemas: [builtIns, schemas], logger: recordingLogger() };
  const run = await startOperator(bucketOperator({ store, pollMs }), options);
  onTestFinished(() => run.stop().finally(() => vi.useRealTimers()));
  const { server } = run;
  const client = run.connection.client(buckets, "default");
  /** Lets the operator act on a change and poll once, and gives the reason of `Ready`. */
  const after = async (change, name = "photos") => {
    await change;
    await server.quiet();
    await vi.advanceTimersByTimeAsync(pollMs);
    await server.quiet();
    const bucket = await client.find(name);
    return bucket ? findCondition(bucket, "Ready")?.reason : "gone";
  };
  const create = (spec, name = "photos") =>
    after(client.create({ metadata: { name }, spec }), name);
  const edit = (spec) => after(client.patch("photos", { spec }));
  const only = () => (expect(store.buckets.size).toBe(1), [...store.buckets][0]);
  return { store, server, client, after, create, edit, only };
}

test("makes a bucket, publishes it, and then writes nothing", async () => {
  const { store, server, client, after, create, only } = await start();
  expect(await create({ versioning: true, tags: { team: "web" } })).toBe("Available");
  const [name, { tags, versioning }] = only();
  expect([usersTags(tags), versioning]).toEqual([{ team: "web" }, "Enabled"]);
  expect((await client.get("photos")).spec.bucketName).toBe(name);
  expect(server.objects(configMaps).map(({ data }) => data)).toEqual([
    { BUCKET_NAME: name, BUCKET_ENDPOINT: "https://s3.test", BUCKET_REGION: "test" },
  ]);

  server.clearActions();
  [store.writes, store.before] = [[], vi.fn()];
  await after();
  expect(store.before).toHaveBeenCalledWith("versioning", name);
  expect([store.writes, server.writes]).toEqual([[], []]);
});

test("a poll repairs drift, and leaves the tags that others added", async () => {
  const { after, create, edit, only } = await start();
  await create({ versioning: true, tags: { team: "web", tier: "hot" } });
  const [, state] = only();
  state.tags.set("team", "other").set("cost", "42").delete("tier");
  state.versioning = "Suspended";
  await after();
  expect(usersTags(state.tags)).toEqual({ team: "web", tier: "hot", cost: "42" });
  expect(state.versioning).toBe("Enabled");
  await edit({ tags: null, versioning: false });
  expect([usersTags(state.tags), state.versioning]).toEqual([{ cost: "42" }, "Suspended"]);
});

test("after any edits, the tags are the last spec's and those of others", () => {
  const tags = fc.dictionary(fc.constantFrom("a", "b", "a b", "__proto__"), fc.string());
  const metadata = { name: "photos", namespace: "default", uid: "1" };
  const property = fc.property(fc.array(tags, { minLength: 1 }), (specs) => {
    const apply = (actual, wanted) => desiredTags({ metadata, spec: { tags: wanted } }, actual);
    const result = specs.reduce(apply, new Map([["cost", "42"]]));
    expect(usersTags(result)).toEqual({ ...specs.at(-1), cost: "42" });
    expect(apply(result, specs.at(-1))).toEqual(result);
  });
  fc.assert(property, { seed: 1 });
});

const steps = ["tags", "create", "isEmpty", "setTags", "versioning", "setVersioning"];
test.for(["before", "after"].flatMap((when) => steps.map((step) => [when, step])))(
  "a deletion finds the bucket, if the operator got no further than %s %s",
  async ([when, step]) => {
    const { store, client, after, create } = await start();
    store[when] = (call) => call === step && (store.before = outage)();
    expect(await create({ versioning: true, deletionPolicy: "Delete" })).toBe("S3Failed");
    expect(await after(client.delete("photos"))).toBe("S3Failed");
    store.before = store.after = undefined;
    expect([await after(), store.buckets.size]).toEqual(["gone", 0]);
  },
);

test("a bucket whose name could not be recorded is found again", async () => {
  const { store, server, after, create } = await start();
  const fault = server.always(({ body }) => body?.spec?.bucketName).fail({ code: 500 });
  expect([await create({}), server.objects(configMaps)]).toEqual(["Failed", []]);
  expect([await after(fault.remove()), store.writes]).toEqual(["Available", ["create", "setTags"]]);
});

test("an untagged bucket is not forgotten when the spec then names another", async () => {
  const { store, client, after, create, edit, only } = await start();
  store.after = (call) => call === "create" && (store.before = outage)();
  await create({});
  await edit({ bucketName: "other" });
  store.before = undefined;
  expect(await after(client.delete("photos"))).toBe("gone");
  expect(only()[1].tags.get("s3.example.com/object")).toBe("default/photos");
});

test.for(["before", "after"].flatMap((when) => steps.map((step) => [when, step])))(
  "a lost bucket is made again, though S3 went away %s %s",
  async ([when, step]) => {
    const { store, server, client, after, create, only } = await start();
    await create({ versioning: true, tags: { team: "web" } });
    const original = structuredClone(only());
    store[when] = (call) => call === step && (store.before = outage)();
    expect(await after(store.buckets.clear())).toBe("S3Failed");
    store.before = store.after = undefined;
    expect([await after(), only()]).toEqual(["Available", original]);
    expect((await client.get("photos")).status.conditions).toHaveLength(1);
    expect(server.objects(events).map(({ reason }) => reason)).toContain("Lost");
  },
);

test.for(["create", "setVersioning"])(
  "a bucket that appears after S3 refused to %s a lost one is someone else's",
  async (step) => {
    const { store, after, create, only } = await start();
    await create({ versioning: true });
    const [name] = only();
    store.before = (call) => call === step && refusal();
    expect(await after(store.buckets.clear())).toBe("S3Failed");
    [store.writes, store.before] = [[], undefined];
    expect([await after(store.add(name)), store.writes]).toEqual(["NotOwned", []]);
  },
);

test("a bucket that was made again gets its owner tag, even if its object goes first", async () => {
  const { store, client, after, create, only } = await start();
  await create({});
  store.after = (call) => call === "create" && (store.before = outage)();
  await after(store.buckets.clear());
  await after(client.delete("photos"));
  store.before = undefined;
  expect([await after(), only()[1].tags.has(OWNER)]).toEqual(["gone", true]);
});

test("Retain ends a deletion that waits for a bucket which S3 will not show", async () => {
  const { store, client, after, create, edit } = await start();
  store.before = (_, name) => name === "theirs" && refusal();
  await create({ bucketName: "theirs", deletionPolicy: "Delete" });
  expect(await after(client.delete("photos"))).toBe("S3Failed");
  expect(await edit({ deletionPolicy: "Retain" })).toBe("gone");
});

test("an object that is written while the apiserver answers is not deleted", async () => {
  const { store, client, after, create, only } = await start();
  await create({ deletionPolicy: "Delete" });
  store.after = (call) => call === "isEmpty" && (only()[1].objects = 1);
  expect([await after(client.delete("photos")), store.buckets.size]).toEqual(["NotEmpty", 1]);
});

test("a bucket that someone deleted and made again is theirs, whatever the status says", async () => {
  const { store, server, client, after, create, edit, only } = await start();
  await create({ deletionPolicy: "Delete" });
  const [name] = only();
  store.writes = [];
  expect([await after(store.add(name)), server.objects(configMaps)]).toEqual(["NotOwned", []]);
  expect(await after(client.patchStatus("photos", { status: null }))).toBe("NotOwned");
  await expect(edit({ bucketName: null })).rejects.toThrow("cannot be removed");
  expect([await after(client.delete("photos")), store.writes]).toEqual(["gone", []]);
  expect(server.objects(events)).toMatchObject([{ type: "Warning", reason: "NotOwned" }]);
});

test.for([{ objects: 1 }, { tags: new Map([[OWNER, "another"]]) }])(
  "someone's bucket under the object's own name is left alone: %o",
  async (state) => {
    const { store, client, after, create } = await start();
    store.before = outage;
    await create({ deletionPolicy: "Delete" });
    store.add(ownName(await client.get("photos")), state);
    store.before = undefined;
    expect(await after()).toBe("NotOwned");
    expect([await after(client.delete("photos")), store.writes]).toEqual(["gone", []]);
  },
);

test("a copy, or a Bucket that names someone's bucket, changes nothing", async () => {
  const { store, server, client, after, create } = await start();
  await create({ deletionPolicy: "Delete" });
  const { spec, status } = await client.get("photos");
  store.add("theirs");
  store.writes = [];
  expect(await create(spec, "copy")).toBe("NotOwned");
  expect(await after(client.patchStatus("copy", { status }), "copy")).toBe("NotOwned");
  expect(await create({ ...spec, bucketName: "theirs" }, "claim")).toBe("NotOwned");
  expect(await create({ ...spec, bucketName: "absent" }, "wish")).toBe("Missing");
  for (const name of ["copy", "claim", "wish"])
    expect(await after(client.delete(name), name)).toBe("gone");
  expect([store.writes, server.objects(configMaps).length]).toEqual([[], 1]);
});

test("by default the bucket is kept, even in an outage, and can be handed to a restored object", async () => {
  const { store, client, after, create, only } = await start();
  await create({});
  const { spec } = await client.get("photos");
  store.before = outage;
  expect(await after(client.delete("photos"))).toBe("gone");
  store.before = undefined;
  expect(await create(spec)).toBe("NotOwned");
  const { uid } = (await client.get("photos")).metadata;
  expect(await after(only()[1].tags.set(OWNER, uid))).toBe("Available");
});

test("Delete waits until the bucket is empty", async () => {
  const { store, client, after, create, only } = await start();
  await create({ deletionPolicy: "Delete" });
  only()[1].objects = 1;
  expect(await after(client.delete("photos"))).toBe("NotEmpty");
  only()[1].objects = 0;
  expect([await after(), store.buckets.size]).toEqual(["gone", 0]);
});

test("the latest policy counts, even if it changes during the clean-up", async () => {
  const { store, client, after, create } = await start();
  const choose = (deletionPolicy) => client.patch("photos", { spec: { deletionPolicy } });
  await create({});
  await choose("Delete");
  expect([await after(client.delete("photos")), store.buckets.size]).toEqual(["gone", 0]);
  await create({ deletionPolicy: "Delete" });
  store.after = (call) => call === "isEmpty" && choose("Retain");
  expect([await after(client.delete("photos")), store.buckets.size]).toEqual(["gone", 1]);
});

test("an outage shows, and takes nothing away", async () => {
  const { store, server, after, create } = await start();
  await create({});
  const published = server.objects(configMaps);
  [store.writes, store.before] = [[], outage];
  expect([await after(), server.objects(configMaps)]).toEqual(["S3Failed", published]);
  store.before = undefined;
  expect([await after(), store.writes]).toEqual(["Available", []]);
});

test.for([{ [OWNER]: "x" }, { "aws:a": "x" }, { "<a>": "x" }, { a: "<b>" }])(
  "the CRD refuses the tags %o",
  async (tags) => {
    const { create } = await start();
    await expect(create({ tags })).rejects.toMatchObject({ reason: "Invalid" });
  },
);

test("the committed RBAC is what the operator declares", async () => {
  const operator = bucketOperator({ store: memoryStore(), pollMs });
  const rbac = await renderRbac(operator, { namespace: "bucket" });
  await expect(rbac).toMatchFileSnapshot("manifests/rbac.yaml");
});
