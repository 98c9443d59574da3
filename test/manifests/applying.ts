import { inspect } from "node:util";
import { ApplyError, loadManifests } from "kubeloom/manifests";
import { expect, test, vi } from "vitest";
import {
  apply,
  client,
  crd,
  failing,
  group,
  job,
  kubectl,
  map,
  namesOf,
  namespace,
  object,
  plane,
  podSpec,
  pruned,
  role,
  secret,
  space,
  summary,
  sync,
  watched,
  widget,
} from "./scene.js";

export function applying() {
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
}
