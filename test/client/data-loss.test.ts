import { inspect } from "node:util";
import { ALL_NAMESPACES, clone, deepEqual, InformerCache, microTime } from "kubeloom";
import { expect, test, vi } from "vitest";
import { gadgetKind } from "../support/gadgets.js";
import {
  collect,
  describeClient,
  failureOf,
  gadgets,
  kube,
  make,
  maps,
  namespace,
  namesOf,
  spied,
} from "./scene.js";

describeClient("the client loses no data", (plane) => {
  test.for(["", undefined, null, ".", "..", "a/..", "%2e%2e", {}])(
    "a name or namespace of %j never reaches the server",
    async (name) => {
      const sent = [];
      const { coreV1 } = spied((request) => sent.push(request));
      const pods = coreV1.pods(namespace);
      const object = { metadata: { name } };
      const options = { fieldManager: "one" };
      const attempts = [
        ...[
          "get",
          "find",
          "getMetadata",
          "delete",
          "evict",
          "logs",
          "attach",
          "waitForDeletion",
        ].map((verb) => pods[verb](name)),
        ...["update", "updateStatus", "apply", "applyStatus"].map((verb) =>
          pods[verb](object, options),
        ),
        ...["patch", "patchStatus"].map((verb) => pods[verb](name, {})),
        pods.exec(name, ["ls"]),
        pods.portForward(name, 80),
        pods.subresource("binding").create(name, {}),
        coreV1.namespaces().delete(name),
        ...["list", "deleteCollection"].map((verb) => coreV1.pods(name)[verb]()),
        coreV1.pods(name).delete("a"),
        coreV1.pods(name).create({ metadata: { name: "a" } }),
        coreV1.pods(name).watch().next(),
      ];
      for (const error of await Promise.all(attempts.map(failureOf)))
        expect(error.message).toMatch(/^The name(space)? of a \w+ cannot be/);
      expect(sent).toEqual([]);
    },
  );

  test("a name with URL syntax stays a name", async () => {
    const roles = kube.rbacV1.roles(namespace);
    await Promise.all(["a", "a b?c#d:é"].map((name) => roles.create({ metadata: { name } })));
    await roles.delete("a b?c#d:é");
    expect(namesOf((await roles.list()).items)).toEqual(["a"]);
  });

  test("a dry run stores and deletes nothing", async () => {
    const made = await make("a");
    const dry = { dryRun: true, fieldManager: "one" };
    await maps.create({ metadata: { name: "b" } }, dry);
    await maps.update({ ...made, data: { k: "1" } }, dry);
    await maps.patch("a", { data: { k: "1" } }, dry);
    await maps.apply({ metadata: { name: "c" } }, dry);
    await maps.delete("a", { dryRun: true, gracePeriodSeconds: 0 });
    await maps.deleteCollection({ dryRun: true });
    expect((await maps.list()).items).toEqual([made]);
  });

  test("a collection delete refuses a selector that came out empty", async () => {
    await make("a");
    for (const options of [
      { labelSelector: undefined },
      { labelSelector: {} },
      { labelSelector: { app: undefined } },
      { fieldSelector: "" },
      { fieldSelector: ["", ""].join() },
      { fieldSelector: { "metadata.name": undefined } },
      "a",
    ]) {
      await expect(maps.deleteCollection(options)).rejects.toBeInstanceOf(TypeError);
    }
    await expect(kube.coreV1.configMaps(ALL_NAMESPACES).deleteCollection()).rejects.toThrow(
      "only lists and watches",
    );
    expect(await maps.find("a")).toBeDefined();
  });

  test("apply keeps every character", async () => {
    const codes = [
      ...Array(0x300).keys(),
      0x2028,
      0x2029,
      0xfeff,
      0xfffd,
      0xfffe,
      0xffff,
      0x1f642,
      0x10ffff,
    ];
    const text = codes.map((code) => ` ${String.fromCodePoint(code)} `).join("");
    const applied = await gadgets.apply(
      { metadata: { name: "g" }, spec: { text, "\u0085🙂": "yes", slash: "a/b" } },
      { fieldManager: "one" },
    );
    expect(applied.spec).toEqual({ text, "\u0085🙂": "yes", slash: "a/b" });
  });

  test("apply stores half an emoji as create does", async () => {
    const data = { cut: "a🙂".slice(0, 2), lookalike: "\\ud83d" };
    const applied = await maps.apply({ metadata: { name: "a" }, data }, { fieldManager: "one" });
    expect(applied.data).toEqual((await make("b", { data })).data);
  });

  test("an int64 is never rounded by a read and an update", async () => {
    await gadgets.create({
      metadata: { name: "g" },
      spec: { ids: [9007199254740993n], safe: Number.MAX_SAFE_INTEGER, float: 1e30 },
    });
    const read = await gadgets.get("g");
    await gadgets.update({ ...read, spec: { ...read.spec, other: 0 } });
    await expect(gadgets.patch("g", { spec: { ids: [2 ** 53] } })).rejects.toThrow(
      "spec.ids[0] is an integer above 2^53",
    );
    await expect(gadgets.patch("g", { spec: { safe: NaN } })).rejects.toThrow("spec.safe is NaN");
    await gadgets.patch("g", { spec: { other: 1 } });
    const stored = await collect(
      await plane.connection.stream({
        path: `/apis/test.example.com/v1/namespaces/${namespace}/gadgets/g`,
      }),
    );
    expect(String(Buffer.concat(stored))).toContain(
      '{"float":1e+30,"ids":[9007199254740993],"other":1,"safe":9007199254740991}',
    );
  });

  test("an int64 is a bigint on every path, and an informer sees its last digit change", async () => {
    const spec = { ids: [9007199254740993n, -(2n ** 63n)] };
    const made = await gadgets.create({ metadata: { name: "a" }, spec });
    const applied = await gadgets.apply({ metadata: { name: "b" }, spec }, { fieldManager: "one" });
    const cache = new InformerCache(plane.connection, { namespace });
    const { lister } = cache.informer(gadgetKind().resource);
    const stop = new AbortController();
    const running = cache.start(stop.signal);
    await cache.waitForCacheSync();
    const all = [
      made,
      applied,
      ...(await gadgets.list()).items,
      ...(await collect(gadgets.iterate())),
      await gadgets.waitFor("a", () => true),
      ...lister.list(),
    ];
    expect(all.map((each) => each.spec)).toEqual(Array(9).fill(spec));
    const ids = [9007199254740992n];
    await gadgets.update({ ...lister.namespace(namespace).get("a"), spec: { ids } });
    await vi.waitFor(
      () => expect(lister.namespace(namespace).get("a").spec).toEqual({ ids }),
      30_000,
    );
    stop.abort();
    await running;
  });

  test("an object nested 2,000 deep is read, compared and written back", async () => {
    const spec = { deep: JSON.parse("[".repeat(2000) + "]".repeat(2000)) };
    const changed = clone(await gadgets.create({ metadata: { name: "g" }, spec }));
    changed.metadata.finalizers = ["example.com/hold"];
    const updated = await gadgets.update(changed);
    const watched = await gadgets.waitFor("g", () => true);
    expect([deepEqual(updated.spec, spec), deepEqual(watched, updated)]).toEqual([true, true]);
  });

  test("a MicroTime needs its helper", async () => {
    const lease = (renewTime) =>
      kube.coordinationV1
        .leases(namespace)
        .create({ metadata: { name: "l" }, spec: { renewTime } });
    const now = new Date();
    await expect(lease(now.toISOString())).rejects.toMatchObject({ code: 400 });
    expect((await lease(microTime(now))).spec.renewTime).toBe(microTime(now));
  });

  test("read, listed and watched objects are alike", async () => {
    const made = await make("a", { data: { k: "1" } });
    const events = maps.watch();
    const all = [
      (await maps.list()).items[0],
      (await collect(maps.iterate()))[0],
      (await events.next()).value.object,
    ];
    await events.return();
    expect(all.map((each) => JSON.stringify(each))).toEqual(Array(3).fill(JSON.stringify(made)));
  });

  test("a __proto__ key stays data", async () => {
    const spec = JSON.parse('{"__proto__":{"polluted":true}}');
    await gadgets.update(await gadgets.create({ metadata: { name: "g" }, spec }));
    expect(JSON.stringify((await gadgets.waitFor("g", () => true)).spec)).toBe(
      JSON.stringify(spec),
    );
    expect({}.polluted).toBeUndefined();
  });

  test("no error holds a Secret's content", async () => {
    const secrets = kube.coreV1.secrets(namespace);
    await secrets.create({ metadata: { name: "s" }, stringData: { password: "hunter2!!" } });
    const errors = await Promise.all(
      [
        secrets.patch("s", { data: { other: "not base64" } }),
        secrets.patch("s", { immutable: "yes" }, { type: "strategic" }),
        secrets.patch("s", { nonsense: 1 }, { fieldValidation: "Strict" }),
        secrets.patch("s", [{ op: "add", path: "/type", value: 1 }], { type: "json" }),
        secrets.apply(
          { metadata: { name: "s" }, stringData: { pin: 73_914_628 } },
          { fieldManager: "one" },
        ),
        secrets.apply(
          { metadata: { name: "s" }, stringData: "hunter2!!" },
          { fieldManager: "one" },
        ),
        secrets.create({ metadata: { name: "t" }, stringData: { pin: 73_914_628 } }),
      ].map(failureOf),
    );
    for (const error of errors)
      expect(inspect(error, { depth: 9 })).not.toMatch(
        new RegExp(`hunter2|${btoa("hunter2!!")}|73914628`),
      );
  });
});
