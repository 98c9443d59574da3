import { spawn } from "node:child_process";
import { once } from "node:events";
import { ALL_NAMESPACES, ApiError, connect, retryOnConflict } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { describe, expect, onTestFinished, test } from "vitest";
import { gadgetKind } from "../support/gadgets.js";
import { credentialFolder } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";
import {
  containers,
  describeClient,
  failureOf,
  gadgets,
  kube,
  make,
  maps,
  namespace,
  namesOf,
} from "./scene.js";

describeClient("the client on a real apiserver", (plane) => {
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

    test("apply needs a fieldManager, and says where to give one", async () => {
      await expect(maps.apply({ metadata: { name: "a" } })).rejects.toThrow(
        `Applying ConfigMap "a" needs a fieldManager; give one in the call's options or the connection's`,
      );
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

    test("a misspelt option is refused before anything is sent", async () => {
      await make("a");
      await expect(maps.deleteCollection({ labelselector: "x" })).rejects.toThrow(
        '"labelselector"',
      );
      await expect(maps.delete("a", { dryrun: true })).rejects.toThrow('"dryrun"');
      await expect(maps.list({ token: "t" })).rejects.toThrow('"token"');
      expect(await maps.get("a", { fieldManager: "shared" })).toBeDefined();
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
});
