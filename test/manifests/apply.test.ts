import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import fc from "fast-check";
import { connect } from "kubeloom";
import { ApplyError, applyManifests, loadManifests } from "kubeloom/manifests";
import { pods } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";

const object = (apiVersion, kind, name, rest = {}) => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...rest.metadata },
});
const map = (name, data = { a: "1" }, metadata = {}) =>
  object("v1", "ConfigMap", name, { data, metadata });
const secret = (name, stringData, metadata) =>
  object("v1", "Secret", name, { stringData, metadata });
const space = (name) => object("v1", "Namespace", name);
const role = (name) => object("rbac.authorization.k8s.io/v1", "ClusterRole", name);
const podSpec = { containers: [{ name: "c", image: "i" }], restartPolicy: "Never" };
const job = (name) => object("batch/v1", "Job", name, { spec: { template: { spec: podSpec } } });
const crd = (group, properties = { size: { type: "integer", maximum: 9 } }, versions = ["v1"]) =>
  object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `widgets.${group}`, {
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === "v1",
        subresources: { status: {} },
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              spec: { type: "object", properties },
              status: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
            },
          },
        },
      })),
    },
  });
const summary = (changes) =>
  changes.map(({ action, object }) => `${action} ${object.metadata.name}`);
const pruned = (changes) => summary(changes).filter((line) => line.startsWith("pruned"));
const failing = (promise) =>
  promise.then(
    () => expect.unreachable("It should have failed"),
    (error) => error,
  );

describeWithPlane("applyManifests", {}, (plane) => {
  let count = 0;
  let namespace;
  let group;
  beforeEach(async () => {
    namespace = `test-${++count}`;
    group = `${namespace}.example.com`;
    await plane.apply(space(namespace));
  });

  const apply = (objects, options = {}, connection = plane.connection) =>
    applyManifests(connection, objects, { fieldManager: "deploy", namespace, ...options });
  const sync = (objects, options, connection) =>
    apply(objects, { applySet: "shop", ...options }, connection);
  const widget = (spec, version = "v1") => object(`${group}/${version}`, "Widget", "w", { spec });
  const client = async (kind, inside = namespace) => {
    const resource = await plane.connection.discovery.resourceFor(kind);
    return plane.connection.client(resource, inside);
  };
  const namesOf = async (kind, inside) =>
    (await (await client(kind, inside)).list()).items.map(({ metadata }) => metadata.name);
  /** A connection that calls `see` before each request. */
  const watched = (see) =>
    plane.connection.with({
      middleware: [async (request, next) => (await see(request), next(request))],
    });

  test("creates, changes and leaves alone, and shows how", async () => {
    const [created] = await apply([map("a", { mode: "0644", text: "one\ntwo\n" })]);
    expect(created.diff).toContain(
      `+++ ConfigMap ${namespace}/a\n@@ -0,0 +1,10 @@\n+apiVersion: v1\n`,
    );
    const changes = await apply([map("b"), map("a", { mode: "0644", text: "one\n2\n" }), map("b")]);
    expect(summary(changes)).toEqual(["created b", "configured a", "created b"]);
    expect(changes[1].diff.match(/^[-+] .*/gm)).toEqual(["-    two", "+    2"]);
    // What was read from a server applies too.
    expect(await apply([changes[1].object])).toMatchObject([{ action: "unchanged", diff: "" }]);
  });

  test("tells many objects' changes from one list, also a partial or a forbidden one", async () => {
    const many = (prefix, length, data) =>
      Array.from({ length }, (_, at) => map(prefix + at, data));
    const actions = async (objects, connection) =>
      (await apply(objects, {}, connection)).map(({ action }) => action);
    const reads = [];
    const counted = watched(
      ({ verb, resource }) => resource && verb !== "patch" && reads.push(verb),
    );
    expect(await actions(many("m", 40), counted)).toEqual(Array(40).fill("created"));
    expect(reads).toEqual(["list"]);

    await apply(many("a", 70));
    const rbac = "rbac.authorization.k8s.io";
    const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "patch"] }];
    const roleRef = { apiGroup: rbac, kind: "Role", name: "r" };
    await apply([
      object(`${rbac}/v1`, "RoleBinding", "r", {
        roleRef,
        subjects: [{ kind: "User", name: "ci" }],
      }),
      object(`${rbac}/v1`, "Role", "r", { rules }),
    ]);
    const limited = plane.connection.with({ impersonate: { user: "ci" } });
    await vi.waitFor(() => apply([map("m0")], {}, limited), 20_000);
    for (const [a, connection] of [
      ["2", plane.connection],
      ["3", limited],
    ])
      expect(await actions(many("m", 40, { a }), connection)).toEqual(Array(40).fill("configured"));
  });

  test("shows a wholly changed large value, and an integer that no number holds", async () => {
    const lines = (word) => Array.from({ length: 20_000 }, (_, at) => `${word} ${at}\n`).join("");
    await apply([map("big", { text: lines("old") })]);
    const [{ diff }] = await apply([map("big", { text: lines("new") })]);
    expect([diff.match(/^- +old/gm).length, diff.match(/^\+ +new/gm).length]).toEqual([
      20_000, 20_000,
    ]);
    const spec = { activeDeadlineSeconds: 2n ** 60n + 1n, template: { spec: podSpec } };
    expect((await apply([{ ...job("j"), spec }]))[0].diff).toContain("1152921504606846977");
  });

  test("applies a set that is given backwards, webhooks last", async () => {
    const inside = { namespace: `${namespace}-new` };
    const webhook = object(
      "admissionregistration.k8s.io/v1",
      "ValidatingWebhookConfiguration",
      group,
      {
        webhooks: [],
      },
    );
    const objects = [
      webhook,
      { ...widget({ size: 1 }), metadata: { name: "w", ...inside } },
      object("v1", "Pod", "p", {
        metadata: inside,
        spec: { ...podSpec, priorityClassName: group },
      }),
      map("m", {}, inside),
      object("scheduling.k8s.io/v1", "PriorityClass", group, { value: 1, metadata: inside }),
      crd(group),
      space(inside.namespace),
    ];
    const dry = await sync(objects, { dryRun: true, wait: true, ...inside });
    expect(dry.map(({ action }) => action)).toEqual(objects.map(() => "created"));
    expect(dry.filter((each) => each.predicted).map((each) => each.object.kind)).toEqual([
      "Widget",
      "Pod",
      "ConfigMap",
    ]);
    expect(await namesOf("namespaces")).not.toContain(inside.namespace);

    const writes = [];
    const connection = watched(({ method, resource }) => method !== "GET" && writes.push(resource));
    expect(summary(await sync(objects, inside, connection))).toEqual(summary(dry));
    expect(writes.join(" ")).toBe(
      "namespaces secrets customresourcedefinitions priorityclasses configmaps pods widgets " +
        "validatingwebhookconfigurations secrets",
    );
  });

  test("a dry run finds every fault, also where the server has no namespace or CRD yet", async () => {
    const inside = { namespace: `${namespace}-new` };
    const typo = { ...map("m", {}, inside), dta: {} };
    const lost = map("lost", {}, { namespace: "nowhere" });
    const objects = [
      space(inside.namespace),
      crd(group),
      widget({ size: 10, sise: 1 }),
      typo,
      lost,
    ];
    const { failures } = await failing(apply(objects, { dryRun: true }));
    expect(failures.map(({ message }) => message).sort()).toEqual([
      expect.stringMatching(/^object 3: .*spec.sise: field not declared.*less than or equal to 9/),
      expect.stringMatching(/^object 4: .*dta/),
      expect.stringMatching(/^object 5: .*"nowhere" not found/),
    ]);
  });

  test.for(["v1", "v2"])(
    "takes a new field together with the CRD that adds it in %s",
    async (version) => {
      await sync([crd(group), widget({ size: 1 })]);
      const properties = { size: { type: "integer" }, colour: { type: "string" } };
      const next = [
        widget({ size: 1, colour: "red" }, version),
        crd(group, properties, ["v1", "v2"]),
      ];
      for (const dryRun of [true, false]) {
        const changes = await sync(next, { dryRun });
        expect(summary(changes)).toEqual(["configured w", `configured widgets.${group}`]);
        expect(changes[0].diff).toContain("+  colour: red");
      }
    },
  );

  test("no diff or error shows a Secret's value, and a dropped key goes", async () => {
    const copy = { annotations: { "example.com/original": '{"stringData":{"a":"hunter2"}}' } };
    const first = secret("s", { same: "hunter2", edit: "hunter2", drop: "hunter2" }, copy);
    expect(kubectl(["apply", "-f-"], [secret("old", { a: "hunter2" })]).status).toBe(0);
    const changes = [
      ...(await sync([space("new"), { ...first, metadata: { name: "s", namespace: "new" } }], {
        dryRun: true,
      })),
      ...(await sync([first, secret("old", { a: "hunter22" })], { force: true })),
      ...(await sync([secret("s", { same: "hunter2", edit: "hunter22" })])),
    ];
    const edited = changes.at(-2);
    expect(Object.keys(edited.object.data)).toEqual(["edit", "same"]);
    expect(edited.diff).toContain(
      "-  drop: '***'\n-  edit: '*** (before)'\n+  edit: '*** (after)'\n   same: '***'\n",
    );
    const bad = [
      secret("n", { a: 20262026 }),
      secret("k", { "a b": "hunter2" }),
      { ...first, data: "hunter2" },
    ];
    const error = await failing(apply([secret("ok", { a: "hunter2" }), ...bad]));
    expect(error.failures).toHaveLength(3);
    const shown = [
      ...changes.map(({ diff }) => diff),
      inspect(error, { depth: 9 }),
      JSON.stringify(error),
    ];
    expect(shown.join()).not.toMatch(/hunter2|aHVudGVy|20262026/);
  });

  test("a half-failed run prunes nothing, and says what was and was not done", async () => {
    await sync([map("old")]);
    const text = [map("good"), map("Bad"), job("later")].map((each) => JSON.stringify(each));
    const objects = await loadManifests({ text: text.join("\n"), name: "shop.json" });
    const error = await failing(sync([...objects, role(group)]));
    expect(error).toBeInstanceOf(ApplyError);
    expect(error.message.split("\n")).toEqual([
      expect.stringMatching(/^shop.json:2: .*"Bad" is invalid/),
      `Applied: ConfigMap ${namespace}/good, ClusterRole ${group}.`,
      `Not tried: Job ${namespace}/later.`,
      "Pruned: nothing.",
    ]);
    expect(error).toMatchObject({ cause: { reason: "Invalid" }, skipped: [{ kind: "Job" }] });
    expect(await namesOf("configmaps")).toEqual(["good", "old"]);
    // What the failed run did apply is not lost to the set.
    expect(pruned(await sync([map("old")]))).toEqual(["pruned good", `pruned ${group}`]);
  });

  test("refuses before any write what cannot work", async () => {
    await apply([secret("taken", {})]);
    const connection = watched(({ method }) => expect(method).toBe("GET"));
    for (const [objects, options, message] of [
      [[map("a"), object("v1", "Nonesuch", "n")], {}, "object 2: The server has no resource"],
      [[map("a"), map("a", { b: "2" })], {}, /object 2: .* also given, differently, in object 1/],
      [[map("a"), null], {}, "object 2: is not an object"],
      [[], {}, "Pass allowEmpty"],
      [[secret("shop", {})], {}, "among the manifests"],
      [[map("a")], { applySet: "taken" }, "is not the parent of this ApplySet"],
      [[map("a")], { applySet: "" }, "applySet must be NAME"],
      [[{ apiVersion: "v1", kind: "List", items: [] }], {}, "Pass allowEmpty"],
      [[{ apiVersion: "v1", kind: "List", items: null }], {}, "its items must be a list"],
      [[{ kind: "List", items: [map("a"), 1] }], {}, "object 1, item 2: is not an object"],
      [[], { allowEmpty: "false" }, "allowEmpty of applyManifests must be true or false"],
      [[map("a")], { force: "false" }, "force of applyManifests must be true or false"],
      [[map("a")], { dryRun: "" }, "dryRun of applyManifests must be true or false"],
      [[map("a")], { wait: "no" }, "wait of applyManifests must be true or false"],
      [[map("a")], { timeoutMs: NaN }, "timeoutMs must be a number"],
      [[map("a")], { dryrun: true }, 'no option "dryrun"'],
      [[map("a")], { fieldManager: undefined }, "needs a fieldManager"],
    ])
      await expect(sync(objects, options, connection)).rejects.toThrow(message);
  });

  test("takes another manager's field, or another set's object, only by force", async () => {
    await sync([map("a")]);
    const other = [map("a", { a: "2" })];
    await expect(apply(other, { fieldManager: "other" })).rejects.toThrow('conflict with "deploy"');
    await expect(sync(other, { applySet: "cart" })).rejects.toThrow("belongs to another ApplySet");
    expect(summary(await sync(other, { applySet: "cart", force: true }))).toEqual(["configured a"]);
    expect(await sync([], { allowEmpty: true })).toEqual([]);
  });

  test("applies the items of a List", async () => {
    const typed = { apiVersion: "v1", kind: "SecretList", items: [{ metadata: { name: "b" } }] };
    const list = { apiVersion: "v1", kind: "List", items: [map("a"), typed] };
    expect(summary(await apply([list]))).toEqual(["created a", "created b"]);
    const read = await (await client("configmaps")).list();
    expect(summary(await apply([read]))).toEqual(["unchanged a"]);
  });

  test("as kubectl, removes what a plain kubectl apply set and the manifest has dropped", async () => {
    const maps = await client("configmaps");
    const before = ["ours", "theirs", "part"].map((name) => map(name, { a: "1", dropped: "1" }));
    expect(kubectl(["apply", "-f-"], before).status).toBe(0);
    for (const name of ["ours", "theirs"]) await maps.patch(name, { data: { added: "1" } });
    const options = { fieldManager: "kubectl" };

    expect(await apply([map("ours")], { ...options, dryRun: true })).toMatchObject([
      { predicted: true },
    ]);
    const [{ diff, object }] = await apply([map("ours")], options);
    expect(diff.match(/^[-+] .*/gm)).toEqual(["-  dropped: '1'"]);
    expect(kubectl(["apply", "--server-side", "-f-"], [map("theirs")]).status).toBe(0);
    expect(object.data).toEqual((await maps.get("theirs")).data);
    expect(await apply([map("ours")], options)).toEqual([
      { action: "unchanged", diff: "", object },
    ]);
    // A plain apply can still follow.
    const back = kubectl(["apply", "-f-"], [map("ours", { b: "1" })]);
    expect([back.stderr, (await maps.get("ours")).data]).toEqual(["", { added: "1", b: "1" }]);
    // Another manager may be applying only a part.
    expect((await apply([map("part")]))[0].object.data).toEqual({ a: "1", dropped: "1" });
  });

  test("as kubectl, does not conflict with a plain kubectl apply, but with an edit", async () => {
    // The server fills in defaults inside this list, which is owned as a whole.
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const labels = { app: "db" };
    const set = (replicas) =>
      object("apps/v1", "StatefulSet", "db", {
        spec: {
          replicas,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: podSpec.containers } },
          volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
        },
      });
    expect(kubectl(["apply", "-f-"], [set(1), map("edited")]).status).toBe(0);
    await (await client("configmaps")).patch("edited", { data: { a: "2" } });
    for (const dryRun of [true, false]) {
      const options = { fieldManager: "kubectl", dryRun };
      const [{ diff }] = await apply([set(2)], options);
      expect(diff.match(/^[-+] .*/gm)).toEqual(["-  replicas: 1", "+  replicas: 2"]);
      await expect(apply([map("edited")], options)).rejects.toThrow("conflict with");
    }
  });

  describe("pruning", () => {
    test("spares any copy of a member's labels, but not a member of a renamed manager", async () => {
      await sync([map("old")], { fieldManager: "before" });
      const maps = await client("configmaps");
      const { labels, uid } = (await maps.get("old")).metadata;
      const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "old", uid }];
      const mirror = { fieldManager: "mirror" };
      await maps.create(map("copy", {}, { labels }), mirror);
      await maps.apply(map("dependent", {}, { labels, ownerReferences }), mirror);
      expect(pruned(await sync([map("new")]))).toEqual(["pruned old"]);
    });

    test("removes only its own members, in every namespace and kind that it has had", async () => {
      const far = map("far", {}, { namespace: "kube-public" });
      const [{ object: kept }] = await sync([
        map("kept"),
        far,
        role(group),
        crd(group),
        widget({}),
      ]);
      const { labels, uid } = kept.metadata;
      const owner = { apiVersion: "v1", kind: "ConfigMap", name: "kept", uid, controller: true };
      const maps = await client("configmaps");
      await maps.create(map("child", {}, { labels, ownerReferences: [owner] }));
      await maps.create(map("stranger"));

      const gone = ["w", "far", group, `widgets.${group}`].map((name) => `pruned ${name}`);
      expect(pruned(await sync([map("kept")], { dryRun: true }))).toEqual(gone);
      expect(await namesOf("configmaps", "kube-public")).toContain("far");
      expect(pruned(await sync([map("kept")]))).toEqual(gone);
      expect(await namesOf("configmaps")).toEqual(["child", "kept", "stranger"]);
      expect(await namesOf("configmaps", "kube-public")).not.toContain("far");
      expect((await (await client("secrets")).get("shop")).metadata.annotations).toMatchObject({
        "applyset.kubernetes.io/contains-group-kinds": "ConfigMap",
        "applyset.kubernetes.io/additional-namespaces": "",
      });
    });

    test("keeps a namespace or CRD that members still live in, until they are gone", async () => {
      const inner = map("inner", {}, { namespace: `${namespace}-b` });
      await sync([space(namespace), space(`${namespace}-b`), inner, crd(group), widget({})]);
      const logger = { debug() {}, info() {}, warn: vi.fn(), error() {}, child: () => logger };
      await using connection = await connect({ kubeconfig: plane.kubeconfigPath, logger });
      expect(pruned(await sync([inner, widget({})], {}, connection))).toEqual([]);
      expect(logger.warn).toHaveBeenCalledTimes(3);
      expect(pruned(await sync([], { allowEmpty: true }, connection)).sort()).toEqual(
        ["inner", `${namespace}-b`, "w", `widgets.${group}`].map((name) => `pruned ${name}`),
      );
    });

    test("spares an object that took a member's name meanwhile", async () => {
      await sync([map("a"), map("b")]);
      const maps = await client("configmaps");
      const connection = watched(async ({ method }) => {
        if (method === "DELETE") await maps.delete("b").then(() => maps.create(map("b")));
      });
      expect(pruned(await sync([map("a")], {}, connection))).toEqual([]);
      expect(await namesOf("configmaps")).toEqual(["a", "b"]);
    });

    test("a run that is stopped at any request loses track of nothing", async () => {
      const all = [map("a"), map("b"), secret("c", {}), map(group, {}, { namespace: "default" })];
      const runs = fc.tuple(fc.subarray(all, { minLength: 1 }), fc.nat(14));
      for (const [objects, requests] of fc.sample(runs, { seed: 15, numRuns: 20 })) {
        const stop = new AbortController();
        let left = requests;
        const connection = watched(() => left-- === 0 && stop.abort("stopped"));
        await sync(objects, { signal: stop.signal }, connection).catch((error) => {
          expect(error).toBe("stopped");
        });
      }
      await sync([map("a")]);
      expect([await namesOf("configmaps"), await namesOf("secrets")]).toEqual([["a"], ["shop"]]);
      expect(await namesOf("configmaps", "default")).not.toContain(group);
    });

    test.for([
      ["kubectl", "shop", ["--server-side"]],
      ["kubeloom", "shop", ["--server-side"]],
      ["kubectl", "configmaps/shop", []],
      ["kubeloom", "configmaps/shop", []],
    ])(
      "takes turns with kubectl, on a set that %s began as %s",
      async ([first, applySet, flags]) => {
        const tools = {
          kubeloom: async (objects) => pruned(await sync(objects, { applySet })),
          kubectl(objects) {
            const run = kubectl(
              ["apply", "-f-", "--prune", `--applyset=${applySet}`, ...flags],
              objects,
            );
            expect(run.status, run.stderr).toBe(0);
            return Array.from(
              run.stdout.matchAll(/\/(\S+) pruned/g),
              ([, name]) => `pruned ${name}`,
            );
          },
        };
        const [one, other] =
          first === "kubectl" ? [tools.kubectl, tools.kubeloom] : [tools.kubeloom, tools.kubectl];
        const account = (name) => object("v1", "ServiceAccount", name);
        expect(await one([account("a"), job("j"), role(group)])).toEqual([]);
        expect((await other([account("a"), map("m")])).sort()).toEqual([
          "pruned j",
          `pruned ${group}`,
        ]);
        expect((await one([account("b")])).sort()).toEqual(["pruned a", "pruned m"]);
        expect([await namesOf("serviceaccounts"), await namesOf("jobs")]).toEqual([["b"], []]);
      },
    );

    test("leaves another tool's set alone", async () => {
      await sync([map("a")]);
      const annotations = { "applyset.kubernetes.io/tooling": "kro/v1" };
      await (await client("secrets")).patch("shop", { metadata: { annotations } });
      await expect(sync([map("b")])).rejects.toThrow("managed by kro/v1");
    });
  });

  describe("waiting", () => {
    /** Sets an object's status as soon as the run watches it. */
    function reporting(kind, name, status) {
      let patched;
      onTestFinished(() => patched);
      return watched(({ verb, path }) => {
        if (verb === "watch" && path.includes(`%3D${name}`))
          patched ??= client(kind).then((each) => each.patchStatus(name, { status }));
      });
    }

    test("resolves with the ready object, also where its controller has yet to write any status", async () => {
      const status = { conditions: [{ type: "Ready", status: "True" }] };
      const connection = reporting(`widgets.${group}`, "w", status);
      await apply([crd(group)]);
      const [change] = await apply([widget({})], { wait: true }, connection);
      expect(change).toMatchObject({ action: "created", object: { status } });
    });

    test("takes an object whose controller writes no status for ready", async () => {
      await apply([crd(group)]);
      const [change] = await apply([widget({})], { wait: true, timeoutMs: 100 });
      expect(change.object).not.toHaveProperty("status");
    });

    test("a client refuses to wait for a time that is no number", async () => {
      const waiting = (await client("configmaps")).waitForReady("a", { timeoutMs: NaN });
      await expect(waiting).rejects.toThrow("timeoutMs must be a number");
    });

    test("says what is late, and prunes nothing", async () => {
      await sync([map("old")]);
      const error = await failing(sync([job("a"), job("b")], { wait: true, timeoutMs: 100 }));
      expect(error.message).toContain(
        "a was not ready within 100 ms: Waiting for the Job to complete",
      );
      expect(error.failures).toHaveLength(2);
      expect(await namesOf("configmaps")).toEqual(["old"]);
      const wait = ({ kind }) => kind !== "Job";
      expect(pruned(await sync([job("a"), job("b")], { wait }))).toEqual(["pruned old"]);
    });

    test("gives up as soon as one object has failed", async () => {
      await apply([crd(group)]);
      const status = { conditions: [{ type: "Stalled", status: "True", message: "no disk" }] };
      const connection = reporting(`widgets.${group}`, "w", status);
      const { failures } = await failing(
        apply([job("slow"), widget({})], { wait: true }, connection),
      );
      expect(failures).toMatchObject([
        { message: "object 2: w will not be ready: Stalled: no disk" },
      ]);
    });
  });

  function kubectl(args, items) {
    const cache = join(dirname(plane.kubeconfigPath), "cache");
    const flags = [
      `--kubeconfig=${plane.kubeconfigPath}`,
      `--cache-dir=${cache}`,
      `-n=${namespace}`,
    ];
    return spawnSync(plane.binaries.kubectl, [...flags, ...args], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
      env: { ...process.env, KUBECTL_APPLYSET: "true" },
      encoding: "utf8",
    });
  }
});

describeWithPlane(
  "applyManifests with the real controllers",
  { controllerManager: true },
  (plane) => {
    test("each workload is ready when its pods are, at first and after a change", async () => {
      const client = plane.connection.client(pods, "default");
      const workloads = (image) => {
        const running = (kind, rest) => {
          const labels = { app: kind };
          const template = { metadata: { labels }, spec: { containers: [{ name: "c", image }] } };
          const spec = { selector: { matchLabels: labels }, template, ...rest };
          return object("apps/v1", kind, kind.toLowerCase(), { spec });
        };
        const budget = {
          spec: { maxUnavailable: 1, selector: { matchLabels: { app: "StatefulSet" } } },
        };
        return [
          running("Deployment", { replicas: 2 }),
          running("StatefulSet", { replicas: 2 }),
          running("DaemonSet"),
          object("policy/v1", "PodDisruptionBudget", "budget", budget),
          job("migrate"),
        ];
      };
      const apply = (image, options) =>
        applyManifests(plane.connection, workloads(image), {
          fieldManager: "deploy",
          wait: true,
          ...options,
        });
      const late = await failing(apply("i:1", { timeoutMs: 300 }));
      expect(late.failures.map(({ object }) => object.kind)).toEqual(
        expect.arrayContaining(["Deployment", "StatefulSet", "Job"]),
      );

      // There is no kubelet, so this plays its part.
      const stop = new AbortController();
      const kubelet = (async () => {
        for await (const { type, object } of client.watch({ signal: stop.signal })) {
          if (type !== "ADDED") continue;
          const ready = {
            type: "Ready",
            status: "True",
            lastTransitionTime: "2020-01-01T00:00:00Z",
          };
          const isJob = object.spec.restartPolicy === "Never";
          const status = isJob ? { phase: "Succeeded" } : { phase: "Running", conditions: [ready] };
          await client.patchStatus(object.metadata.name, { status });
        }
      })();
      onTestFinished(() => (stop.abort(), kubelet));
      for (const image of ["i:1", "i:2"]) {
        await apply(image, { timeoutMs: 50_000 });
        const { items } = await client.list();
        const states = items.map(
          ({ spec, status }) => `${spec.containers[0].image} ${status.phase}`,
        );
        expect(states.sort()).toEqual(["i Succeeded", ...Array(4).fill(`${image} Running`)]);
      }
    });
  },
);

test("applyManifests works on the fake", async () => {
  const connection = new FakeServer({ schemas: [schemas] }).connect();
  const options = { fieldManager: "deploy", namespace: "shop", applySet: "shop", wait: true };
  await applyManifests(connection, [map("a"), secret("b", { k: "v" }), space("shop")], options);
  const changes = await applyManifests(connection, [map("a"), space("shop")], options);
  expect(summary(changes)).toEqual(["unchanged a", "unchanged shop", "pruned b"]);
});
