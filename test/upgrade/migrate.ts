import { expect, onTestFinished, test, vi } from "vitest";
import { crdClient, objectClient } from "../../generator/upgrade/cluster.js";
import { migrate } from "../../generator/upgrade/migrate/migrate.js";
import { withMovedOwners } from "../../generator/upgrade/migrate/owners.js";
import { connect } from "../../runtime/index.js";
import { SchemaNode } from "../../runtime/schema/schema-node.js";
import { inParallel } from "../../runtime/util/parallel.js";
import { array, crd, group, integer, object, string, version } from "./support.js";

const PATIENCE = { timeout: 30_000, interval: 50 };
const ports = array(object({ name: string, port: integer }, { required: ["name"] }), {
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
});
const withStatus = (name, spec) => ({
  ...version(name, {}),
  schema: { openAPIV3Schema: object({ spec, status: object({ phase: string }) }) },
  subresources: { status: {} },
});
const v1 = withStatus("v1", object({ message: string, size: integer, ports }));
const v2 = withStatus("v2", object({ text: string, size: integer, endpoints: ports }));

/** The conversion webhook's work: `message` and `ports` are renamed. */
export function convert({ spec, ...rest }, apiVersion) {
  const { message, text = message, ports, endpoints = ports, ...others } = spec ?? {};
  const own = apiVersion.endsWith("v1") ? { message: text, ports: endpoints } : { text, endpoints };
  return { ...rest, apiVersion, ...(spec && { spec: { ...others, ...own } }) };
}

/** The tests of `migrate`. `hooks` is a server of webhooks that the plane can call. */
export function migrateTests(plane, hooks) {
  let kinds = 0;
  async function etcd(path, body) {
    const request = { method: "POST", body: JSON.stringify(body) };
    return (await fetch(`${plane.etcdUrl}/v3/kv/${path}`, request)).json();
  }

  /** A kind with objects stored at v1, whose storage version then becomes v2. */
  async function scene(count, { kind = `Move${++kinds}`, converts = true, prepare } = {}) {
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: hooks.at("/convert") };
    const conversion = converts ? { strategy: "Webhook", webhook } : { strategy: "None" };
    const first = crd([v1, v2], { conversion }, kind);
    const { name } = first.metadata;
    const crds = crdClient(plane.connection);
    const at = (version) => objectClient(plane.connection, first, version, "default");
    const change = (versions, more) => crds.patch(name, { spec: { versions, ...more } });
    const storeAt = (name) => change([v1, v2].map((it) => ({ ...it, storage: it.name === name })));
    await plane.apply(first);
    const names = Array.from({ length: count }, (_, i) => `o${String(i).padStart(3, "0")}`);
    await inParallel(names, 8, (name) =>
      at("v1").apply({ metadata: { name }, spec: { message: name } }, { fieldManager: "git" }),
    );
    await prepare?.(at("v1"));
    await storeAt("v2");

    /** Migrates, with a chance to act before each request. */
    async function run(before, options) {
      const middleware = [async (request, next) => (await before?.(request), next(request))];
      const connection = await connect({ kubeconfig: plane.kubeconfigPath, middleware });
      return migrate(connection, name, { settleMs: 100, ...options }).finally(() =>
        connection.close(),
      );
    }
    async function inEtcd() {
      const prefix = `/registry/${group}/${first.spec.names.plural}`;
      const { kvs } = await etcd("range", {
        key: btoa(`${prefix}/`),
        range_end: btoa(`${prefix}0`),
      });
      return kvs.map(({ value }) => JSON.parse(atob(value)));
    }
    return {
      name,
      at,
      run,
      change,
      storeAt,
      inEtcd,
      versionsInEtcd: async () =>
        [...new Set((await inEtcd()).map((it) => it.apiVersion.slice(-2)))].sort(),
      storedVersions: async () => (await crds.get(name)).status.storedVersions,
      async removeV1() {
        await change([{ ...v2, storage: true }], {
          conversion: { strategy: "None", webhook: null },
        });
        await vi.waitFor(() => expect(at("v1").list()).rejects.toThrow(), PATIENCE);
      },
    };
  }

  const isWrite = ({ method, path }, name = "") =>
    method === "PATCH" && !/dryRun|customresourcedefinitions/.test(path) && path.includes(name);
  /** Acts before the first request that matches. */
  function once(matches, act) {
    let done;
    return (request) => (matches(request) ? (done ??= act()) : undefined);
  }

  test("without it, the removal of a version makes every apply fail", async () => {
    const { at, name, removeV1 } = await scene(1);
    await vi.waitFor(async () => {
      expect((await at("v2").patch("o000", { spec: { size: 1 } })).spec.size).toBe(1);
      await crdClient(plane.connection).patchStatus(name, { status: { storedVersions: ["v2"] } });
    }, PATIENCE);
    await removeV1();
    await expect(
      at("v2").apply({ metadata: { name: "o000" }, spec: { text: "b" } }, { fieldManager: "git" }),
    ).rejects.toThrow("invalid group/version");
  });

  test("stores every object anew, and each manager keeps its fields when v1 is gone", async () => {
    const metadata = { name: "o000" };
    const it = await scene(3, {
      async prepare(client) {
        const spec = { message: "hello", ports: [{ name: "web", port: 80 }] };
        await client.apply(
          { metadata: { ...metadata, labels: { a: "b" } }, spec },
          { fieldManager: "git" },
        );
        await client.apply(
          { metadata, spec: { ports: [{ name: "dns", port: 53 }] } },
          { fieldManager: "mesh" },
        );
        await client.patch("o000", { spec: { size: 3 } }, { fieldManager: "editor" });
        await client.applyStatus(
          { metadata, status: { phase: "Up" } },
          { fieldManager: "operator" },
        );
        await client.patch("o001", { spec: { size: 3 } }, { fieldManager: "editor" });
        await client.patch("o002", { metadata: { finalizers: ["example.com/hold"] } });
        await client.delete("o002");
      },
    });
    await it.at("v2").patch("o001", { spec: { text: "edited" } }, { fieldManager: "editor" });
    const before = await it.at("v2").get("o000");
    expect(await it.versionsInEtcd()).toContain("v1");

    expect(await it.run()).toEqual({ version: "v2", rewritten: 3, deleted: 0, refused: 0 });
    expect([await it.versionsInEtcd(), await it.storedVersions()]).toEqual([["v2"], ["v2"]]);
    const stored = await it.inEtcd();
    const revisions = async () =>
      (await it.at("v2").list()).items.map((o) => o.metadata.resourceVersion);
    const first = await revisions();
    await it.run();
    expect(await revisions()).toEqual(first);
    expect(stored[0]).toMatchObject({ spec: before.spec, status: before.status });
    expect(stored[0].metadata.generation).toBe(before.metadata.generation);
    expect(stored[1].metadata.managedFields).toMatchObject([
      { manager: "editor", fieldsV1: { "f:spec": { "f:size": {}, "f:text": {} } } },
    ]);

    await it.removeV1();
    const apply = (fieldManager, spec) => it.at("v2").apply({ metadata, spec }, { fieldManager });
    await expect(apply("git", { size: 4 })).rejects.toThrow('conflict with "editor"');
    await expect(apply("mesh", { text: "mine" })).rejects.toThrow('conflict with "git"');
    const left = await apply("git", {});
    expect([left.spec, left.metadata.labels]).toEqual([
      { size: 3, endpoints: [{ name: "dns", port: 53 }] },
      undefined,
    ]);
    const down = { metadata, status: { phase: "Down" } };
    expect(await it.at("v2").applyStatus(down, { fieldManager: "operator" })).toMatchObject(down);
  });

  test("a manager keeps an item whose key the server spells in its own way", () => {
    const sizes = array({ type: "number" }, { "x-kubernetes-list-type": "set" });
    const node = SchemaNode.ofObject(object({ sizes }), {});
    const [from, to] = ["v1", "v2"].map((apiVersion) => ({
      apiVersion,
      node,
      object: { sizes: [1, 1e-7] },
    }));
    const entry = { apiVersion: "v1", fieldsV1: { "f:sizes": { "v:1": {}, "v:1e-07": {} } } };
    expect(withMovedOwners([entry], () => true, to, [from])).toEqual([
      { ...entry, apiVersion: "v2" },
    ]);
  });

  test("survives an interruption, an expired page token, edits and deletions", async () => {
    const it = await scene(105, { kind: "Page" });
    await expect(
      it.run((request) => isWrite(request, "o010") && Promise.reject(new Error("cut"))),
    ).rejects.toThrow("cut");
    expect([await it.versionsInEtcd(), await it.storedVersions()]).toEqual([
      ["v1", "v2"],
      ["v1", "v2"],
    ]);

    const tokens = new Set();
    const meddlers = [
      once(
        (r) => isWrite(r, "o050"),
        () => it.at("v1").patch("o050", { spec: { message: "edited" } }),
      ),
      once(
        (r) => isWrite(r, "o051"),
        () => it.at("v1").delete("o051"),
      ),
      once(
        (r) => isWrite(r, "o052"),
        async () => {
          await it.at("v1").delete("o052");
          await it.at("v1").create({ metadata: { name: "o052" }, spec: { size: 1 } });
        },
      ),
      once(
        (r) => r.path.includes("continue="),
        async () => {
          const { header } = await etcd("range", { key: btoa("none") });
          await etcd("compaction", { revision: header.revision });
        },
      ),
      ({ path }) => path.includes("continue=") && tokens.add(path),
    ];
    const tally = await it.run((request) => Promise.all(meddlers.map((each) => each(request))));
    expect(tokens.size, "the token expired").toBe(2);
    expect(tally).toMatchObject({ rewritten: 104, deleted: 1 });
    expect([await it.versionsInEtcd(), await it.storedVersions()]).toEqual([["v2"], ["v2"]]);
    const stored = await it.inEtcd();
    expect(JSON.stringify(stored)).not.toContain(`${group}/v1`);
    expect(stored.filter(({ metadata, spec }) => spec.text !== metadata.name)).toMatchObject([
      { metadata: { name: "o050" }, spec: { text: "edited" } },
      { metadata: { name: "o052" }, spec: { size: 1 } },
    ]);
  });

  test("trims nothing when the storage version changes, and starts over if it comes back", async () => {
    const it = await scene(2);
    const isTrim = ({ method, path }) => method === "PATCH" && path.includes("/status");
    await expect(it.run(once(isTrim, () => it.storeAt("v1")))).rejects.toThrow(
      "changed from v2 to v1",
    );
    expect(await it.storedVersions()).toEqual(["v1", "v2"]);

    await it.storeAt("v2");
    await it.run(
      once(isTrim, async () => {
        await it.storeAt("v1");
        await vi.waitFor(async () => {
          await it.at("v1").patch("o000", {});
          expect(await it.versionsInEtcd()).toContain("v1");
        }, PATIENCE);
        await it.storeAt("v2");
      }),
    );
    expect([await it.versionsInEtcd(), await it.storedVersions()]).toEqual([["v2"], ["v2"]]);
  });

  test("goes on past objects that webhooks refuse, names them, and stops when conversion is down", async () => {
    const it = await scene(30, {
      async prepare(client) {
        await client.patch("o001", {
          metadata: { labels: { admit: "never" } },
          spec: { message: 'hunter"2' },
        });
        await client.patch("o002", { metadata: { labels: { convert: "later" } } });
      },
    });
    const resources = [it.name.split(".")[0]];
    await plane.apply({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "deny" },
      webhooks: [
        {
          name: "deny.example.com",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          clientConfig: hooks.at("/deny"),
          objectSelector: { matchLabels: { admit: "never" } },
          rules: [{ apiGroups: [group], apiVersions: ["*"], operations: ["UPDATE"], resources }],
        },
      ],
    });
    const probe = () => it.at("v1").patch("o001", {}, { dryRun: true });
    await vi.waitFor(() => expect(probe()).rejects.toThrow("not today"), PATIENCE);

    onTestFinished(() => void (hooks.refuses = undefined));
    hooks.refuses = () => true;
    await expect(it.run()).rejects.toThrow(/0 rewritten[^]*conversion webhook[^]*stopped after 16/);
    expect(await it.versionsInEtcd()).toEqual(["v1"]);

    hooks.refuses = ({ metadata }) => metadata.labels?.convert === "later";
    const { message } = await it.run().catch((error) => error);
    expect(message).toContain("28 rewritten, 2 refused");
    expect(message).toMatch(/default\/o001: .*not today/);
    expect(message).not.toContain("hunter");
    expect(message).toMatch(/default\/o002: .*conversion webhook/);
    expect(await it.storedVersions()).toEqual(["v1", "v2"]);
  });

  test("leaves an object alone that would lose a field, unless it is told otherwise", async () => {
    const it = await scene(1, { converts: false });
    await expect(it.run()).rejects.toThrow("default/o000: spec.message of v1 would be lost");
    expect(await it.inEtcd()).toMatchObject([{ spec: { message: "o000" } }]);
    await it.change([v1, { ...v2, storage: true, served: false }]);
    await expect(it.run()).rejects.toThrow("does not serve v2");
    await it.change([
      { ...v1, served: false },
      { ...v2, storage: true },
    ]);
    await expect(it.run()).rejects.toThrow("does not serve v1");
    await it.run(undefined, { allowLoss: true });
    expect([await it.versionsInEtcd(), await it.storedVersions()]).toEqual([["v2"], ["v2"]]);
  });

  test("goes on without the old version served only if it is told to, as it cannot see a loss", async () => {
    const it = await scene(1);
    await it.change([
      { ...v1, served: false },
      { ...v2, storage: true },
    ]);
    await expect(it.run()).rejects.toThrow("does not serve v1");
    expect(await it.versionsInEtcd()).toEqual(["v1"]);
    await it.run(undefined, { allowLoss: true });
    await it.removeV1();
    const next = { metadata: { name: "o000" }, spec: { text: "b" } };
    expect(await it.at("v2").apply(next, { fieldManager: "git" })).toMatchObject(next);
  });
}
