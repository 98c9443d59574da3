import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { FakeClientset } from "../../generated/examples/fake.js";
import { SharedInformerFactory } from "../../generated/examples/index.js";
import { Controller } from "./controller.js";
import { sampleBlock, sampleKey as key, sampleLine as line } from "./samples.js";

let folder, file, logger, stop;

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "authorized-key-"));
  file = join(folder, "authorized_keys");
  logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
});
afterEach(async () => {
  await stop();
  fs.rmSync(folder, { recursive: true });
});

const authorizedKey = (name, metadata = {}) => ({
  apiVersion: "node.chrishein.com/v1alpha1",
  kind: "AuthorizedKey",
  metadata: { name, ...metadata },
  data: { key: key(name) },
});
const read = () => fs.readFileSync(file, "utf8");
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });
const fileBecomes = (text) => eventually(() => expect(read()).toBe(text));

/** Runs the controller on a fake that holds `objects`. */
function start(objects = [], { middleware, ...options } = {}) {
  const clientset = new FakeClientset(objects);
  const connection = clientset.server
    .connect({ logger: { ...logger, error() {}, warn() {} } })
    .with({ middleware });
  const factory = new SharedInformerFactory(connection);
  const cached = factory.node.v1alpha1.authorizedKeys();
  const controller = new Controller(cached, {
    file,
    connection,
    logger,
    batchMs: 1,
    driftCheckMs: 10,
    ...options,
  });
  const stopping = new AbortController();
  const running = Promise.all([factory.start(stopping.signal), controller.run(2, stopping.signal)]);
  stop = () => (stopping.abort(), running);
  return { ...cached, keys: clientset.nodeV1alpha1.authorizedKeys() };
}

test("follows a key's creation, change and deletion", async () => {
  fs.writeFileSync(file, "mine\n");
  const { keys } = start();
  await keys.create(authorizedKey("bob"));
  await fileBecomes(`mine\n${line("bob")}`);
  await keys.patch("bob", { data: { key: `${key("new")}\n` } });
  await fileBecomes(`mine\n${line("bob", key("new"))}`);
  await keys.delete("bob");
  await fileBecomes("mine\n");
});

test("revokes at start, even with no object left", async () => {
  fs.writeFileSync(file, `${line("gone")}mine`);
  start();
  await fileBecomes("mine");
});

test("revokes a deleted key that a finalizer holds", async () => {
  const { keys } = start([authorizedKey("bob", { finalizers: ["example.com/audit"] })]);
  await fileBecomes(line("bob"));
  await keys.delete("bob");
  await fileBecomes("");
});

test("writes nothing before the cache has synced, even when stopped", async () => {
  fs.writeFileSync(file, line("bob"));
  const refuse = vi.fn(() => Promise.reject(new Error("The apiserver is down")));
  start([], { middleware: [refuse] });
  await eventually(() => expect(refuse).toHaveBeenCalled());
  await stop();
  expect(read()).toBe(line("bob"));
  expect(logger.error).not.toHaveBeenCalled();
});

test("keeps the keys through a 404 that is not the apiserver's word on the CRD", async () => {
  fs.writeFileSync(file, line("bob"));
  const asked = [];
  async function proxy({ path }) {
    asked.push(path);
    return { status: 404, headers: {}, body: Readable.from([Buffer.from("404 page not found")]) };
  }
  start([], { middleware: [proxy] });
  await eventually(() =>
    expect(asked.filter((path) => path.includes("customresourcedef")).length).toBeGreaterThan(1),
  );
  await stop();
  expect(read()).toBe(line("bob"));
});

test.for([
  ["a changed key", () => fs.writeFileSync(file, line("bob", key("eve")))],
  ["a line of no object", () => fs.appendFileSync(file, line("eve"))],
  ["a lost mark", () => fs.writeFileSync(file, `${key("bob")}\n`)],
  ["a file of format 1", () => fs.writeFileSync(file, sampleBlock("bob"))],
  ["a removed file", () => fs.rmSync(file)],
])("repairs %s with no event", async ([, drift]) => {
  start([authorizedKey("bob")]);
  await fileBecomes(line("bob"));
  drift();
  await fileBecomes(line("bob"));
});

test("restores a new file that was removed before the first check for drift", async () => {
  logger.info.mockImplementationOnce(() => fs.rmSync(file));
  start([authorizedKey("bob")], { driftCheckMs: 200 });
  await eventually(() => expect(logger.info).toHaveBeenCalledTimes(2));
  expect(read()).toBe(line("bob"));
});

test("does not rewrite an unchanged file", async () => {
  fs.writeFileSync(file, line("bob"));
  const { ino, ctimeMs } = fs.statSync(file);
  const { informer } = start([authorizedKey("bob")]);
  await informer.waitForSync();
  await stop();
  expect(fs.statSync(file)).toMatchObject({ ino, ctimeMs });
});

test("a bad object loses its older key, blocks no other, and is reported once", async () => {
  const { keys } = start([authorizedKey("bad")]);
  await fileBecomes(line("bad"));
  // The schema cannot see that this one is cut short.
  await keys.patch("bad", { data: { key: key("bad").slice(0, 60) } });
  await fileBecomes("");
  await keys.create(authorizedKey("good"));
  await fileBecomes(line("good"));
  expect(logger.warn.mock.calls).toMatchObject([[{ name: "bad" }, "Refused an AuthorizedKey"]]);
});

test("retries a failed write", async () => {
  file = join(folder, "late/authorized_keys");
  start([authorizedKey("bob")], { driftCheckMs: 1e9 });
  await eventually(() => expect(logger.error.mock.calls.length).toBeGreaterThan(2));
  fs.mkdirSync(join(folder, "late"));
  await fileBecomes(line("bob"));
});

const names = Array.from({ length: 1000 }, (_, index) => `user-${index}`);

test("1,000 keys at start are one write", async () => {
  start(names.map((name) => authorizedKey(name)));
  await fileBecomes(
    names
      .toSorted()
      .map((name) => line(name))
      .join(""),
  );
  await stop();
  expect(logger.info).toHaveBeenCalledTimes(1);
});

test("1,000 later keys are one batch, which a stop does not lose", async () => {
  const { keys, lister } = start([authorizedKey("first")], { batchMs: 1e9 });
  await fileBecomes(line("first"));
  for (const name of names) await keys.create(authorizedKey(name));
  await eventually(() => expect(lister.list()).toHaveLength(1001));
  await stop();
  expect(read().match(/^ssh-/gm)).toHaveLength(1001);
  expect(logger.info).toHaveBeenCalledTimes(2);
});
