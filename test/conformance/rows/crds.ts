import { expect, vi } from "vitest";
import { fails, HOLD, isInvalid, ownWords, row, succeeds } from "./row.js";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
export const SCHEMA = "spec.validation.openAPIV3Schema";

/** The server's controllers take their time, so the answers on the way differ. */
export const settles = { compare: false };
export const until = (check) => vi.waitFor(check, { timeout: 10_000, interval: 20 });

export const version = (name, properties = {}, more = {}) => ({
  name,
  served: true,
  storage: name === "v1",
  schema: { openAPIV3Schema: { type: "object", properties } },
  ...more,
});

/** A CRD in a group of the row's own, and the ways to reach it and its objects. */
export function toolsFor({ send, namespace }, plural = "toys") {
  const group = `${namespace}.example.com`;
  const path = `${CRDS}/${plural}.${group}`;
  const objects = (at = "v1") => `/apis/${group}/${at}/namespaces/${namespace}/${plural}`;
  const patch = (target, body) =>
    send("PATCH", target, body, {}, { "content-type": "application/merge-patch+json" });
  const define = ({ names, ...spec } = {}, query = {}) => {
    const whole = { group, scope: "Namespaced", versions: [version("v1")], ...spec };
    const metadata = { name: `${plural}.${whole.group}` };
    const body = { metadata, spec: { ...whole, names: { plural, kind: "Toy", ...names } } };
    return send("POST", CRDS, body, query);
  };
  const reaches = (reasons) =>
    until(async () => {
      const { status } = await succeeds(send("GET", path));
      const found = Object.fromEntries(status.conditions.map((c) => [c.type, c.reason]));
      expect(found).toEqual(reasons);
      return status;
    });
  // A create waits two seconds after its CRD is established, and an apply does not.
  const apply = (name, metadata, more) =>
    send(
      "PATCH",
      `${objects()}/${name}`,
      { apiVersion: `${group}/v1`, kind: "Toy", metadata: { name, ...metadata }, ...more },
      { fieldManager: "test" },
      { "content-type": "application/apply-patch+yaml" },
    );
  const answers = (target, code) =>
    until(async () => expect((await send("GET", target)).code).toBe(code));
  const install = async (spec) => {
    await succeeds(define(spec));
    await answers(objects(), 200);
  };
  return { group, path, objects, patch, define, reaches, apply, answers, install };
}

const ESTABLISHED = { NamesAccepted: "NoConflicts", Established: "InitialNamesAccepted" };
const size = (more) => ({ size: { type: "integer", ...more } });

export default [
  row("a new one gets its defaults, and no names yet", (api) =>
    succeeds(toolsFor(api).define({}, { dryRun: "All" }), {
      spec: { names: { singular: "toy", listKind: "ToyList" }, conversion: { strategy: "None" } },
      status: { acceptedNames: { kind: "", plural: "" }, conditions: null, storedVersions: ["v1"] },
    }),
  ),

  row(
    "it is established, discovered and served by its schema",
    async (api) => {
      const { group, install, reaches, apply } = toolsFor(api);
      const versions = [version("v1", size({ default: 3, minimum: 0 }))];
      await install({ names: { shortNames: ["ty"] }, versions });
      expect((await reaches(ESTABLISHED)).acceptedNames).toMatchObject({ shortNames: ["ty"] });
      const resources = [{ name: "toys", singularName: "toy", shortNames: ["ty"] }];
      await until(() => succeeds(api.send("GET", `/apis/${group}/v1`), { resources }));
      await succeeds(apply("a"), { size: 3 }, 201);
      await isInvalid(apply("b", {}, { size: -1 }), "size");
    },
    settles,
  ),

  row(
    "a name that is taken is accepted once it is free",
    async (api) => {
      const [first, second] = [toolsFor(api), toolsFor(api, "games")];
      await first.install();
      await succeeds(second.define({ names: { singular: "game" } }));
      const waiting = { NamesAccepted: "ListKindConflict", Established: "NotAccepted" };
      const { acceptedNames } = await second.reaches(waiting);
      expect(acceptedNames).toEqual({ plural: "games", singular: "game", kind: "" });
      await second.answers(second.objects(), 404);
      await succeeds(api.send("DELETE", first.path));
      await second.reaches(ESTABLISHED);
    },
    settles,
  ),

  row(
    "a change of its versions ends watches, and applies to stored objects",
    async (api) => {
      const { group, path, objects, install, apply, patch, answers } = toolsFor(api);
      await install();
      await succeeds(apply("a"));
      const watch = await api.watch(objects());
      const next = version("v2", size({ default: 7 }), { storage: true });
      const old = version("v1", size({ default: 7 }), { served: false, storage: false });
      await succeeds(patch(path, { spec: { versions: [old, next] } }), {
        metadata: { generation: 2 },
        status: { storedVersions: ["v1", "v2"] },
      });
      expect(await watch.take(2)).toMatchObject([{ type: "ADDED" }]);
      await answers(objects(), 404);
      const upgraded = { apiVersion: `${group}/v2`, size: 7 };
      await until(() => succeeds(api.send("GET", `${objects("v2")}/a`), upgraded));
      await isInvalid(patch(path, { spec: { versions: [next] } }), "status.storedVersions[0]");
      await isInvalid(patch(path, { spec: { scope: "Cluster" } }), "spec.scope");
    },
    settles,
  ),

  row(
    "its deletion removes its objects, and then ends their watches",
    async (api) => {
      const { path, objects, install, apply, answers } = toolsFor(api);
      await install();
      await succeeds(apply("a"));
      const watch = await api.watch(objects());
      await succeeds(api.send("DELETE", path), {
        metadata: { finalizers: ["customresourcecleanup.apiextensions.k8s.io"] },
      });
      expect(await watch.take(3)).toMatchObject([{ type: "ADDED" }, { type: "DELETED" }]);
      await answers(path, 404);
      await answers(objects(), 404);
      await install();
      await succeeds(api.send("GET", objects()), { items: [] });
    },
    settles,
  ),

  row(
    "an object's finalizer holds it, and no new objects are taken meanwhile",
    async (api) => {
      const { path, objects, install, apply, patch, reaches } = toolsFor(api);
      await install();
      await succeeds(apply("a", HOLD));
      await succeeds(api.send("DELETE", path));
      await reaches({ ...ESTABLISHED, Terminating: "InstanceDeletionInProgress" });
      await until(() => fails(apply("b"), 403, "Forbidden"));
      await succeeds(patch(`${objects()}/a`, { metadata: { finalizers: null } }));
    },
    settles,
  ),

  row(
    "a faulty one is refused",
    async (api) => {
      const { define } = toolsFor(api);
      const having = (properties, more) => define({ versions: [version("v1", properties, more)] });
      await isInvalid(define({ names: { plural: "other" } }), "metadata.name");
      await isInvalid(define({ names: { shortNames: ["A"] } }), "spec.names.shortNames[0]");
      await isInvalid(define({ scope: "Global" }), "spec.scope");
      await isInvalid(
        define({ group: "a.k8s.io" }),
        "metadata.annotations[api-approved.kubernetes.io]",
      );
      await isInvalid(
        define({ versions: [version("v2")] }),
        "spec.versions",
        "status.storedVersions",
      );
      await isInvalid(define({ versions: [] }), "spec.versions", "status.storedVersions");
      await isInvalid(having({}, { schema: {} }), "spec.versions[0].schema.openAPIV3Schema");
      const text = (more) => having({ a: { type: "string", ...more } });
      await isInvalid(text({ pattern: "(?=a)" }), `${SCHEMA}.properties[a].pattern`);
      await isInvalid(
        text({ anyOf: [{ pattern: "a" }, { not: { pattern: "[" } }] }),
        `${SCHEMA}.properties[a].anyOf[1].not.pattern`,
      );
      await isInvalid(having({ a: {} }), `${SCHEMA}.properties[a].type`);
      await isInvalid(having({ a: { type: "array" } }), `${SCHEMA}.properties[a].items`);
      await isInvalid(having(size({ default: "big" })), `${SCHEMA}.properties[size].default`);
      await isInvalid(
        define({ versions: [version("v1"), version("v2", size({ uniqueItems: true }))] }),
        "spec.versions[1].schema.openAPIV3Schema.properties[size].uniqueItems",
      );
      await isInvalid(
        having({}, { additionalPrinterColumns: [{ name: "A", type: "text", jsonPath: ".a" }] }),
        "spec.additionalPrinterColumns[0].type",
      );
      await isInvalid(
        having(
          {},
          { subresources: { scale: { specReplicasPath: ".a", statusReplicasPath: ".status.a" } } },
        ),
        "spec.subresources.scale.specReplicasPath",
      );
    },
    ownWords,
  ),
];
