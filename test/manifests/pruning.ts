import fc from "fast-check";
import { connect } from "kubeloom";
import { expect, test, vi } from "vitest";
import {
  client,
  crd,
  group,
  job,
  kubectl,
  map,
  namesOf,
  namespace,
  object,
  plane,
  pruned,
  role,
  secret,
  space,
  sync,
  watched,
  widget,
} from "./scene.js";

export function pruning() {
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
    const [{ object: kept }] = await sync([map("kept"), far, role(group), crd(group), widget({})]);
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
  ])("takes turns with kubectl, on a set that %s began as %s", async ([first, applySet, flags]) => {
    const tools = {
      kubeloom: async (objects) => pruned(await sync(objects, { applySet })),
      kubectl(objects) {
        const run = kubectl(
          ["apply", "-f-", "--prune", `--applyset=${applySet}`, ...flags],
          objects,
        );
        expect(run.status, run.stderr).toBe(0);
        return Array.from(run.stdout.matchAll(/\/(\S+) pruned/g), ([, name]) => `pruned ${name}`);
      },
    };
    const [one, other] =
      first === "kubectl" ? [tools.kubectl, tools.kubeloom] : [tools.kubeloom, tools.kubectl];
    const account = (name) => object("v1", "ServiceAccount", name);
    expect(await one([account("a"), job("j"), role(group)])).toEqual([]);
    expect((await other([account("a"), map("m")])).sort()).toEqual(["pruned j", `pruned ${group}`]);
    expect((await one([account("b")])).sort()).toEqual(["pruned a", "pruned m"]);
    expect([await namesOf("serviceaccounts"), await namesOf("jobs")]).toEqual([["b"], []]);
  });

  test("leaves another tool's set alone", async () => {
    await sync([map("a")]);
    const annotations = { "applyset.kubernetes.io/tooling": "kro/v1" };
    await (await client("secrets")).patch("shop", { metadata: { annotations } });
    await expect(sync([map("b")])).rejects.toThrow("managed by kro/v1");
  });
}
