import { spawn } from "node:child_process";
import { once } from "node:events";
import { inspect } from "node:util";
import { ALL_NAMESPACES, ApiError, connect, microTime, retryOnConflict } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { compact, newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { gadgetKind } from "../support/gadgets.js";
import { credentialFolder } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";

const gadget = gadgetKind();
const twin = gadgetKind("twin.example.com");
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const collect = async (iterable) => {
  const all = [];
  for await (const each of iterable) all.push(each);
  return all;
};
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const containers = [
  { name: "app", image: "app:1" },
  { name: "side", image: "side:1" },
];

describeWithPlane("the client on a real apiserver", { crds: [gadget.crd, twin.crd] }, (plane) => {
  let kube, namespace, maps, gadgets;
  beforeAll(() => void (kube = new Clientset(plane.connection)));
  beforeEach(async () => {
    namespace = await newNamespace(plane.connection);
    maps = kube.coreV1.configMaps(namespace);
    gadgets = plane.connection.client(gadget.resource, namespace);
  });
  const make = (name, more = {}) =>
    maps.create({ metadata: { name, labels: more.labels }, data: more.data });
  const makeAll = (names) => Promise.all([...names].map((name) => make(name)));

  /** The same clients, through a connection that shows each request to `onRequest` first. */
  const spied = (onRequest) =>
    new Clientset(
      plane.connection.with({
        middleware: [async (request, next) => (await onRequest(request), next(request))],
      }),
    );

  describe("verbs", () => {
    test("create, get, update and delete", async () => {
      const made = await make("a", { data: { k: "1" } });
      expect(await maps.get("a")).toEqual(made);
      expect((await maps.update({ ...made, data: { k: "2" } })).data).toEqual({ k: "2" });
      expect(await maps.delete("a")).toBeUndefined();
      expect(await maps.find("a")).toBeUndefined();
    });

    test("a failure has the server's code, reason and status", async () => {
      const made = await make("a");
      const error = await failureOf(make("a"));
      expect(error).toBeInstanceOf(ApiError);
      expect(error).toMatchObject({
        code: 409,
        reason: "AlreadyExists",
        status: { details: { name: "a" } },
      });
      expect(error.message).toBe(
        `POST /api/v1/namespaces/${namespace}/configmaps: configmaps "a" already exists`,
      );
      await maps.patch("a", { data: { k: "1" } });
      await expect(maps.update(made)).rejects.toMatchObject({ code: 409, reason: "Conflict" });
    });

    test("a missing kind is not taken for a missing object", async () => {
      const absent = plane.connection.client(gadgetKind("absent.example.com").resource, namespace);
      await expect(absent.find("a")).rejects.toMatchObject({ code: 404, reason: "NotFound" });
    });

    test("merge, JSON and strategic patches", async () => {
      await make("a", { data: { keep: "1", drop: "2" } });
      expect((await maps.patch("a", { data: { drop: null } })).data).toEqual({ keep: "1" });
      const swap = (value) => [
        { op: "test", path: "/data/keep", value },
        { op: "add", path: "/data/new", value: "3" },
      ];
      await expect(maps.patch("a", swap("0"), { type: "json" })).rejects.toMatchObject({
        code: 422,
      });
      expect((await maps.patch("a", swap("1"), { type: "json" })).data).toEqual({
        keep: "1",
        new: "3",
      });
      await expect(maps.patch("a", swap("1"))).rejects.toThrow('with { type: "json" }');

      const pods = kube.coreV1.pods(namespace);
      await pods.create({ metadata: { name: "p" }, spec: { containers } });
      const patched = await pods.patch(
        "p",
        { spec: { containers: [{ name: "side", image: "side:2" }] } },
        { type: "strategic" },
      );
      expect(patched.spec.containers.map(({ image }) => image)).toEqual(["app:1", "side:2"]);
    });

    test("apply creates, removes what it drops, and conflicts unless forced", async () => {
      const apply = (data, options) => maps.apply({ metadata: { name: "a" }, data }, options);
      await apply({ x: "1", y: "1" }, { fieldManager: "one" });
      expect((await apply({ x: "1" }, { fieldManager: "one", force: false })).data).toEqual({
        x: "1",
      });
      await expect(apply({ x: "2" }, { fieldManager: "two" })).rejects.toMatchObject({
        reason: "Conflict",
      });
      expect((await apply({ x: "2" }, { fieldManager: "two", force: true })).data).toEqual({
        x: "2",
      });
    });

    test("status and scale", async () => {
      const made = await gadgets.create({ metadata: { name: "g" }, spec: { replicas: 1 } });
      await gadgets.updateStatus({ ...made, spec: { replicas: 9 }, status: { replicas: 1 } });
      await gadgets.patchStatus("g", { status: { patched: true } });
      await gadgets.applyStatus(
        { metadata: { name: "g" }, status: { applied: true } },
        { fieldManager: "one" },
      );
      const scale = await gadgets.getScale("g");
      expect(scale).toMatchObject({
        kind: "Scale",
        spec: { replicas: 1 },
        status: { replicas: 1 },
      });
      expect((await gadgets.updateScale({ ...scale, spec: { replicas: 2 } })).spec).toEqual({
        replicas: 2,
      });
      expect((await gadgets.updateScale("g", { spec: { replicas: 0 } })).spec).toEqual({});
      await gadgets.patchScale("g", { spec: { replicas: 4 } });
      expect(await gadgets.get("g")).toMatchObject({
        spec: { replicas: 4 },
        status: { patched: true, applied: true },
      });
    });

    test("token, binding, resize and eviction", async () => {
      const accounts = kube.coreV1.serviceAccounts(namespace);
      await accounts.create({ metadata: { name: "robot" } });
      const { status } = await accounts
        .subresource("token")
        .create("robot", { spec: { audiences: [] } });
      expect(status.token.split(".")).toHaveLength(3);

      const pods = kube.coreV1.pods(namespace);
      await pods.create({ metadata: { name: "p" }, spec: { containers } });
      await pods.subresource("binding").create("p", { target: { name: "node-1" } });
      expect((await pods.subresource("resize").get("p")).spec.nodeName).toBe("node-1");
      await pods.evict("p", { dryRun: true });
      expect((await pods.get("p")).metadata.deletionTimestamp).toBeUndefined();
      await pods.evict("p", { gracePeriodSeconds: 7 });
      expect((await pods.get("p")).metadata.deletionGracePeriodSeconds).toBe(7);
    });

    test("delete takes preconditions and a propagation policy, and returns an object that stays", async () => {
      const { uid } = (await make("a")).metadata;
      await expect(maps.delete("a", { preconditions: { uid: "other" } })).rejects.toMatchObject({
        reason: "Conflict",
      });
      const held = await maps.delete("a", {
        preconditions: { uid },
        propagationPolicy: "Foreground",
      });
      expect(held.metadata.finalizers).toEqual(["foregroundDeletion"]);
    });

    test("selectors, as text or as objects", async () => {
      await Promise.all([
        make("a", { labels: { team: "x" } }),
        make("b", { labels: { team: "y" } }),
        make("c"),
      ]);
      const select = async (options) => namesOf((await maps.list(options)).items).join("");
      expect(await select({ labelSelector: { team: "x" } })).toBe("a");
      expect(await select({ labelSelector: "team notin (x,z)" })).toBe("bc");
      expect(
        await select({
          labelSelector: { matchExpressions: [{ key: "team", operator: "Exists" }] },
        }),
      ).toBe("ab");
      expect(await select({ fieldSelector: { "metadata.name": { not: "b" } } })).toBe("ac");
      expect(
        await select({ fieldSelector: { "metadata.name": { not: "b,metadata.name=c" } } }),
      ).toBe("abc");
      await expect(select({ labelSelector: { team: "x,other=y" } })).rejects.toThrow(
        "is not a label value",
      );
      await maps.deleteCollection({ labelSelector: "team" });
      expect(await select()).toBe("c");
      const everywhere = await kube.coreV1
        .configMaps(ALL_NAMESPACES)
        .list({ fieldSelector: { "metadata.namespace": namespace } });
      expect(namesOf(everywhere.items)).toEqual(["c"]);
    });

    test("metadata-only reads keep the real kind", async () => {
      const { metadata } = await make("a", { data: { k: "1" } });
      const expected = { apiVersion: "v1", kind: "ConfigMap", metadata };
      expect(await maps.getMetadata("a")).toEqual(expected);
      expect((await maps.listMetadata()).items).toEqual([expected]);
    });

    test("an unknown field is logged once, or refused when strict", async () => {
      const logger = recordingLogger();
      await using connection = await connect({ kubeconfig: plane.kubeconfigPath, logger });
      const create = (options) =>
        new Clientset(connection).coreV1
          .configMaps(namespace)
          .create({ metadata: { generateName: "a" }, dta: {} }, options);
      await create();
      await create();
      expect(logger.lines).toEqual([
        { level: "warn", message: 'The apiserver warns: unknown field "dta"' },
      ]);
      await expect(create({ fieldValidation: "Strict" })).rejects.toMatchObject({ code: 400 });
    });

    test("retryOnConflict loses no increment", async () => {
      await make("a", { data: { n: "0" } });
      const increment = async () => {
        const map = await maps.get("a");
        return maps.update({ ...map, data: { n: String(Number(map.data.n) + 1) } });
      };
      await Promise.all(Array.from({ length: 10 }, () => retryOnConflict(increment)));
      expect((await maps.get("a")).data.n).toBe("10");
    });

    test("an observer hears of a write as it begins, and of its result before it ends", async () => {
      const heard = [];
      const onWriteBegun = (done) => (heard.push("begun"), done.then(() => heard.push("done")));
      onTestFinished(
        plane.connection.observe({ onWriteBegun, onWrite: () => heard.push("written") }),
      );
      const made = make("a");
      expect(heard).toEqual(["begun"]);
      await made;
      expect(heard).toEqual(["begun", "written", "done"]);
    });

    test("a body that the server stops reading gets the server's answer", async () => {
      await expect(make("a", { data: { k: "x".repeat(8e6) } })).rejects.toMatchObject({
        code: 413,
      });
    });

    test("kubectl proxy carries writes and watches", async () => {
      const flags = ["--kubeconfig", plane.kubeconfigPath, "--address=127.0.0.1", "--port=0"];
      const proxy = spawn(plane.binaries.kubectl, ["proxy", ...flags]);
      const folder = credentialFolder();
      onTestFinished(() => (proxy.kill(), folder.remove()));
      const [server] = /127\.0\.0\.1:\d+/.exec(await once(proxy.stdout, "data"));
      await using connection = await connect({ kubeconfig: folder.kubeconfig({ server }) });
      const proxied = new Clientset(connection).coreV1.configMaps(namespace);
      await proxied.create({ metadata: { name: "a" } });
      const events = proxied.watch();
      await events.next();
      await proxied.patch("a", { data: { k: "é" } });
      expect((await events.next()).value.object.data).toEqual({ k: "é" });
      await events.return();
    });

    test("impersonation and client certificates are seen by the server", async () => {
      const whoAmI = async (connection) =>
        (await new Clientset(connection).authenticationV1.selfSubjectReviews().create({})).status
          .userInfo;
      const impersonate = {
        user: "zoë",
        groups: ["a", "b"],
        extra: { "acme.io/Team": ["1", "2"] },
      };
      expect(await whoAmI(plane.connection.with({ impersonate }))).toEqual({
        username: "zoë",
        groups: ["a", "b", "system:authenticated"],
        extra: impersonate.extra,
      });
      await using certified = await connect({
        kubeconfig: await plane.kubeconfigFor({ user: "carol" }),
      });
      expect((await whoAmI(certified)).username).toBe("carol");
    });
  });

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

  describe("discovery", () => {
    const plain = (request, next) =>
      next({ ...request, headers: { ...request.headers, accept: "application/json" } });

    test("reads the same from the aggregated and the older form", async () => {
      const digest = async ({ discovery }) =>
        (await discovery.resources()).resources
          .map((each) =>
            JSON.stringify({
              ...each,
              verbs: each.verbs.toSorted(),
              subresources: each.subresources.toSorted(),
            }),
          )
          .sort();
      expect(await digest(plane.connection.with({ middleware: [plain] }))).toEqual(
        await digest(plane.connection),
      );
    });

    test("does not fetch an unchanged answer twice", async () => {
      const statuses = [];
      const { discovery } = plane.connection.with({
        middleware: [
          (request, next) =>
            next(request).then((response) => (statuses.push(response.status), response)),
        ],
      });
      expect(await discovery.resources()).toEqual(await discovery.resources());
      await discovery.resourceFor("pods");
      expect(statuses).toEqual([200, 200, 304, 304]);
      expect((await discovery.version()).major).toBe("1");
    });

    test.for([
      ["deploy", "apps/v1 deployments"],
      ["Deployment", "apps/v1 deployments"],
      ["events", "/v1 events"],
      ["events.events.k8s.io", "events.k8s.io/v1 events"],
      ["hpa", "autoscaling/v2 horizontalpodautoscalers"],
      ["hpa.v1.autoscaling", "autoscaling/v1 horizontalpodautoscalers"],
      [{ apiVersion: "twin.example.com/v1", kind: "Gadget" }, "twin.example.com/v1 gadgets"],
    ])("maps %j to %s", async ([what, expected]) => {
      const { group, version, plural } = await plane.connection.discovery.resourceFor(what);
      expect(`${group}/${version} ${plural}`).toBe(expected);
    });

    test("refuses an ambiguous name, and finds a kind that came later for the dynamic client", async () => {
      const { discovery } = plane.connection;
      await expect(discovery.resourceFor("gad")).rejects.toThrow("ambiguous");
      await expect(discovery.resourceFor("gadgets.late.example.com")).rejects.toThrow(
        "Is its CRD installed?",
      );
      await plane.apply(gadgetKind("late.example.com").crd);
      const late = plane.connection.client(
        await discovery.resourceFor("gadgets.late.example.com"),
        namespace,
      );
      expect(await late.create({ metadata: { name: "a" }, anything: 1 })).toMatchObject({
        apiVersion: "late.example.com/v1",
        anything: 1,
      });
    });
  });

  describe("loses no data", () => {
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
      await expect(gadgets.update({ ...read, spec: { ...read.spec, other: 1 } })).rejects.toThrow(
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
});
