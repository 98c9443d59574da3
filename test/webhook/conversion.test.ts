import { checkRoundTrips, WebhookTester } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { describe, expect, test } from "vitest";
import { widget, widgets } from "./support.js";

const [v1, v2, v3] = ["v1", "v2", "v3"].map((version) => widgets(version));

const rename = (from, to) => (object) => {
  const { [from]: value, ...rest } = object.spec ?? {};
  return { spec: { ...rest, [to]: value } };
};
const renaming = (hub, spoke) => ({ toHub: rename(spoke, hub), fromHub: rename(hub, spoke) });

describe("conversion", () => {
  const convert = (spoke, object) =>
    new WebhookTester(new Webhooks().convert(v1, { v2: spoke })).convert(object, v2);
  const from = (fromHub) => ({ fromHub, toHub: fromHub });
  const metadata = {
    name: "one",
    uid: "u",
    labels: { a: "b" },
    annotations: { c: "d" },
    future: 1,
  };

  test("goes from spoke to spoke through the hub, with metadata, status and every digit", () => {
    const hooks = new Webhooks().convert(v1, { v2: renaming("a", "b"), v3: renaming("a", "c") });
    const object = { ...widget({ b: 9007199254740993n }, metadata, "v2"), status: { ready: true } };
    expect(new WebhookTester(hooks).convert(object, v3)).toEqual({
      ...widget({ c: 9007199254740993n }, metadata, "v3"),
      status: { ready: true },
    });
  });

  test.for([
    ["returns", () => ({ metadata: { name: "other", annotations: { e: "f" } } })],
    [
      "edits",
      ({ metadata }) => (Object.assign(metadata, { name: "other", annotations: { e: "f" } }), {}),
    ],
  ])("takes only labels and annotations from the metadata that a converter %s", ([, fromHub]) => {
    const result = convert(from(fromHub), widget({}, metadata));
    expect(result.metadata).toEqual({ ...metadata, annotations: { e: "f" } });
  });

  test("drops status when told to", () => {
    const result = convert(
      from(() => ({ status: undefined })),
      { ...widget({}), status: {} },
    );
    expect(result).not.toHaveProperty("status");
  });

  test.for([
    ["must return the object", () => {}, "v1"],
    ["cannot be async", () => Promise.reject(new Error("late")), "v1"],
    ["spec.n is an integer above 2^53", () => ({ spec: { n: 2 ** 60 } }), "v1"],
    ["hooks.example.com/v9 has no converter", (object) => object, "v9"],
  ])("fails with: %s", ([message, fromHub, version]) => {
    expect(() => convert(from(fromHub), widget({}, {}, version))).toThrow(message);
  });
});

describe("checkRoundTrips", () => {
  const text = { type: "string" };
  const schemaOf = (resource, properties) => ({
    resource,
    custom: true,
    schema: { type: "object", properties: { spec: { type: "object", properties } } },
  });
  const schemas = {
    definitions: {},
    resources: [
      schemaOf(v1, { a: text, old: text }),
      schemaOf(v2, { b: text, mode: { ...text, default: "x" } }),
    ],
  };
  const check =
    (spoke, ...objects) =>
    () =>
      checkRoundTrips(new Webhooks().convert(v1, { v2: spoke }), { schemas, objects });

  test("finds a field that survives a spread but not the other version's schema", () => {
    expect(check(renaming("a", "b"), widget({ a: "1" }))).not.toThrow();
    expect(check(renaming("a", "b"), widget({ a: "1", old: "2" }))).toThrow(
      "Widget one, v1 to v2 and back: spec.old was '2' and is absent",
    );
  });

  test("finds a value that a default replaces", () => {
    expect(check(renaming("a", "b"), widget({ mode: "y" }, {}, "v2"))).toThrow(
      "v2 to v1 and back: spec.mode was 'y' and is 'x'",
    );
  });

  test("passes a field that is kept in an annotation", () => {
    const spoke = {
      fromHub: ({ spec, metadata }) => ({
        metadata: { annotations: { ...metadata.annotations, old: spec?.old } },
        spec: {},
      }),
      toHub({ metadata }) {
        const { old, ...annotations } = metadata.annotations;
        return { metadata: { annotations }, spec: { old } };
      },
    };
    expect(check(spoke, widget({ old: "2" }))).not.toThrow();
    expect(
      check(
        { ...spoke, toHub: ({ metadata }) => ({ spec: metadata.annotations }) },
        widget({ old: "2" }),
      ),
    ).toThrow("metadata.annotations was absent");
  });

  test("finds a converter that server-side apply would break", () => {
    const spoke = { ...renaming("a", "b"), fromHub: ({ spec }) => ({ spec: { b: spec.a } }) };
    expect(check(spoke, widget({ a: "1" }))).toThrow("v1 to v2 without spec, as server-side apply");
  });

  test("finds a version without a converter", () => {
    const run = () =>
      checkRoundTrips(new Webhooks().convert(v1, {}), { schemas, objects: [widget({})] });
    expect(run).toThrow("hooks.example.com/v2 has no converter");
  });

  test("refuses samples that would check nothing", () => {
    expect(check(renaming("a", "b"))).toThrow("at least one object");
    expect(check(renaming("a", "b"), widget({ typo: "1" }))).toThrow(
      "spec.typo is not in the schema",
    );
    expect(check(renaming("a", "b"), { ...widget({}), kind: "Other" })).toThrow("No conversion");
  });
});
