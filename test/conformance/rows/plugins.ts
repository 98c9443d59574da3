import { expect } from "vitest";
import { fails, isInvalid, row, succeeds } from "./row.js";

const sized = (storage) => ({ spec: { resources: { requests: { storage } } } });
const claim = (more) => ({
  spec: { accessModes: ["ReadWriteOnce"], ...sized("2Gi").spec, ...more },
});

/** The server's admission learns of classes through a watch, so its first answers are not compared. */
const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const unordered = { compare: false };

const defaultClass = (plural, content, classPlural, annotation, classContent, field) =>
  row(
    `${plural} get the default class, unless they name one`,
    async ({ client }) => {
      const [objects, classes] = [client(plural), client(classPlural)];
      const classOf = async (spec) =>
        (await succeeds(objects.create({ spec: { ...content, ...spec } }, { dryRun: "All" }))).spec[
          field
        ];
      await classes.given({ metadata: { annotations: { [annotation]: "true" } }, ...classContent });
      await eventually(classOf).toBe(classes.name);
      expect(await classOf({ [field]: "other" })).toBe("other");
      await classes.delete();
      await eventually(classOf).toBeUndefined();
    },
    unordered,
  );

export default [
  defaultClass(
    "persistentvolumeclaims",
    claim().spec,
    "storageclasses",
    "storageclass.kubernetes.io/is-default-class",
    { provisioner: "a" },
    "storageClassName",
  ),
  defaultClass(
    "ingresses",
    { rules: [{ host: "a" }] },
    "ingressclasses",
    "ingressclass.kubernetes.io/is-default-class",
    { spec: { controller: "example.com/a" } },
    "ingressClassName",
  ),
  row(
    "a claim grows once it is bound, if its class allows, and never shrinks below its volume",
    async ({ client }) => {
      const [claims, classes] = [client("persistentvolumeclaims"), client("storageclasses")];
      await claims.given(claim({ storageClassName: classes.name }));
      await isInvalid(claims.merge(sized("3Gi")), "spec");
      await succeeds(claims.merge({ spec: { volumeName: "v" } }));
      const status = { phase: "Bound", capacity: { storage: "2Gi" } };
      await succeeds(claims.merge({ status }, { sub: "status" }));
      await fails(claims.merge(sized("3Gi")), 403, "Forbidden");
      await classes.given({ provisioner: "a", allowVolumeExpansion: true });
      await eventually(async () => (await claims.merge(sized("4Gi"))).code).toBe(200);
      await succeeds(claims.merge(sized("3Gi")));
      await isInvalid(claims.merge(sized("1Gi")), "spec.resources.requests.storage");
    },
    unordered,
  ),
  row(
    "only one priority class is the default",
    async ({ client }) => {
      const classes = client("priorityclasses");
      const second = { metadata: { name: `${classes.name}2` }, globalDefault: true };
      const attempt = async () => (await classes.create(second, { dryRun: "All" })).code;
      await classes.given({ globalDefault: true });
      await eventually(attempt).toBe(403);
      await classes.delete();
      await eventually(attempt).toBe(201);
    },
    unordered,
  ),
  row("a binding may leave out its role's group each time", async ({ client }) => {
    const bindings = client("rolebindings");
    const binding = { roleRef: { kind: "Role", name: "a" } };
    const created = await bindings.given(binding);
    expect(await succeeds(bindings.put(binding))).toEqual(created);
  }),
  row("an empty list gives a NetworkPolicy a new version at each apply", async ({ client }) => {
    const apply = (spec) => succeeds(client("networkpolicies").apply("m", { spec }));
    const [first, second] = [await apply({ ingress: [] }), await apply({ ingress: [] })];
    expect([first.metadata.generation, second.metadata.generation]).toEqual([1, 2]);
    expect(second.metadata.resourceVersion).not.toBe(first.metadata.resourceVersion);
    const settled = await apply({ podSelector: {}, policyTypes: [] });
    expect(await apply({ podSelector: {}, policyTypes: [] })).toEqual(settled);
  }),
  row("an empty list of rules is owned, and stored as null", async ({ client }) => {
    const { metadata } = await succeeds(client("roles").create({ rules: [] }), { rules: null });
    expect(metadata.managedFields[0].fieldsV1).toEqual({ "f:rules": {} });
  }),
];
