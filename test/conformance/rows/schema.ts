import { expect } from "vitest";
import { fails, isInvalid, row, specOf, succeeds } from "./row.js";

/** A field of a Rule, values that it takes, values that it refuses, and the fields then blamed. */
const keywords = [
  ["text", ["ab", "éééé", "𝒜𝒜𝒜"], ["a", "abcde", "1", "12", 12, ["a"]]],
  ["goOnly", ["aB"], ["a1", "a\n"]],
  ["count", [1, 9], [0, 10, "1", true]],
  ["small", [2 ** 31], [1.5, 1e30]],
  ["even", [0, -4], [3]],
  ["ratio", [0.5], [0, 1, "x"]],
  ["step", [0.3, 7.1], [0.35, 7]],
  ["flag", [false], ["true", 0]],
  ["level", [2], [3, "1"]],
  ["choice", ["a"], ["c", null]],
  ["list", [["a"]], [[], ["a", "b", "c"], "a", {}]],
  ["list", [], [[1], [null]], "spec.list[0]"],
  ["map", [{ a: 1 }], [{}, { a: 1, b: 2, c: 3 }, []]],
  ["map", [], [{ "a.b": "x" }], "spec.map.a.b"],
  ["pair", [{ left: "", constructor: "" }], [{}], "spec.pair.left", "spec.pair.constructor"],
  ["one", [{ a: "" }], [{ a: "", b: "" }], "<nil>"],
  ["one", [], [{}], "<nil>", "spec.one.a"],
  ["any", ["b"], ["c"], "<nil>", "spec.any"],
  ["all", ["az"], ["a", "m"], "<nil>", "spec.all"],
  ["address", ["10.0.0.1"], [1], "<nil>", "spec.address"],
  ["none", ["me"], ["root"], "<nil>"],
  ["quantity", [5, "5m"], ["5x"]],
  ["quantity", [], [true, 1.5], "<nil>", "spec.quantity"],
  ["bsonobjectid", ["507f1f77bcf86cd799439011"], ["507f"]],
  ["byte", ["YQ==", "YWJj"], ["YQ", "a b", ""]],
  ["cidr", ["10.0.0.1/8", "::/0", "010.0.0.0/8"], ["10.0.0.0", "10.0.0.0/33"]],
  ["creditcard", ["4111 1111 1111 1111"], ["4111 1111 1111 1112"]],
  ["date", ["2024-02-29"], ["2023-02-29", "2024-2-1", "2024-01-01T00:00:00Z"]],
  [
    "date-time",
    ["2024-01-01T00:00:00Z", "2024-01-01t23:59:59.123+01:00"],
    ["2024-01-01", "2024-01-01T00:00:00", "2024-01-01T24:00:00Z", "", 1],
  ],
  ["duration", ["1h30m", "0", "1.5s", "3 days", "2w"], ["5", "soon", "1y", ""]],
  ["email", ["a@b", "Ann <a.b@c.io>"], ["a", "a@", "a b@c"]],
  ["hexcolor", ["#fff", "A0b1C2"], ["#ffff"]],
  [
    "hostname",
    ["a", "a-b", "example.com", "é.example.com"],
    ["a_b", "-a", "a..b", "a.b1", "ab-c", ""],
  ],
  ["ipv4", ["10.0.0.1", "010.0.0.1", "::ffff:1.2.3.4"], ["10.0.0", "256.0.0.1", "::1"]],
  ["ipv6", ["::1", "::ffff:1.2.3.4"], ["10.0.0.1", "fe80::1%eth0", ":::"]],
  ["isbn", ["0-306-40615-2", "978-0-306-40615-7"], ["0-306-40615-3"]],

  [
    "mac",
    ["00:1a:2B:3c:4d:5e", "00-1a-2b-3c-4d-5e-6f-70", "001a.2b3c.4d5e"],
    ["00:1a:2b", "00:1a-2b:3c:4d:5e"],
  ],
  ["rgbcolor", ["rgb(0, 128,255)"], ["rgb(0,0,256)"]],
  ["ssn", ["123-45-6789"], ["123456789"]],
  [
    "uri",
    ["https://u:p@example.com:8/a b?c#d", "/path", "mailto:a", "http://[::1]"],
    ["example.com", "", "http://a b/", "http://a:b/", "/%zz"],
  ],
  ["uuid", ["123E4567E89B12D3A456426614174000"], ["123e4567"]],
  ["uuid4", ["123e4567e89b42d3a456426614174000"], ["123e4567e89b12d3a456426614174000"]],
  ["made-up", ["anything"], [1]],
];

const embedded = (template) => ({ spec: { template } });

export default [
  ...keywords.map(([field, good, bad, ...blamed]) =>
    row(`${field} takes ${JSON.stringify(good)}, not ${JSON.stringify(bad)}`, async ({ rules }) => {
      const create = (value) => rules.create({ spec: { [field]: value } }, { dryRun: "All" });
      for (const value of good) await succeeds(create(value));
      for (const value of bad)
        await isInvalid(create(value), ...(blamed.length > 0 ? blamed : [`spec.${field}`]));
    }),
  ),
  row("reports all faults at once, the name's too", ({ rules }) =>
    isInvalid(
      rules.create({
        metadata: { name: "n".repeat(21), labels: { "": "" } },
        spec: { count: 0, flag: 1 },
      }),
      "metadata.name",
      "metadata.labels",
      "spec.count",
      "spec.flag",
    ),
  ),
  row("misses a required field that was null", ({ rules }) =>
    isInvalid(rules.create({ spec: null }), "spec"),
  ),
  row("prunes unknown fields at every depth, with warnings", async ({ widgets }) => {
    const spec = { x: 1, ports: [{ port: 1, x: 1 }], pools: { p: { x: 1 } } };
    const { text, warnings } = await widgets.create({ x: 1, metadata: { x: 1 }, spec });
    expect([text.includes('"x"'), warnings.length]).toEqual([false, 5]);
  }),
  row("refuses unknown fields when strict, and is silent when told", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await fails(client.create({ x: 1, y: 2 }, { fieldValidation: "Strict" }), 400, "BadRequest");
      expect((await client.create({ x: 1 }, { fieldValidation: "Ignore" })).warnings).toEqual([]);
    }
  }),
  row("keeps unknown fields only where told to", async ({ rules }) => {
    const spec = {
      mixed: { free: { a: null }, known: { a: "", b: "" } },
      open: { a: 1, b: { c: 1 }, d: null },
    };
    expect(await specOf(rules.create({ spec }))).toEqual({
      mixed: { free: { a: null }, known: { a: "" } },
      open: { a: 1, b: {}, d: null },
    });
  }),
  row("drops nulls unless they are allowed", async ({ widgets }) => {
    const spec = await specOf(
      widgets.create({ spec: { color: null, maybe: null, env: { a: null }, anything: null } }),
    );
    expect(spec).toEqual({ maybe: null, env: {}, mode: "auto" });
  }),
  row("defaults inside lists and maps, but not a missing parent", async ({ widgets }) => {
    expect((await widgets.given()).spec).toBeUndefined();
    await succeeds(widgets.merge({ spec: { ports: [{ port: 1 }], pools: { p: {} } } }), {
      spec: { ports: [{ protocol: "TCP" }], pools: { p: { size: 1 } } },
    });
  }),
  row("defaults a default, and nulls that are not allowed", async ({ rules }) => {
    const { filled } = await specOf(
      rules.create({ spec: { filled: { nested: null, nullable: null, items: [null] } } }),
    );
    expect(filled).toEqual({ nested: { depth: 2 }, nullable: null, items: ["y"] });
  }),
  row("takes an integer or a string", async ({ widgets }) => {
    await succeeds(widgets.create({ spec: { port: "http" } }));
    await succeeds(widgets.merge({ spec: { port: 80 } }));
    await isInvalid(widgets.merge({ spec: { port: true } }), "spec.port");
  }),
  row("refuses repeats in sets and keyed lists", ({ widgets }) =>
    isInvalid(
      widgets.create({
        spec: { tags: ["a", "a", "a"], ports: [{ port: 1 }, { port: 1, protocol: "TCP" }] },
      }),
      "spec.tags[1]",
      "spec.ports[1]",
    ),
  ),
  row("needs an embedded resource's type", async ({ widgets }) => {
    await isInvalid(widgets.create(embedded({})), "spec.template.apiVersion", "spec.template.kind");
    await isInvalid(
      widgets.create(embedded({ apiVersion: "a/b/c", kind: "a b" })),
      "spec.template.apiVersion",
      "spec.template.kind",
    );
  }),
  row("checks and prunes an embedded resource's metadata", async ({ widgets }) => {
    const type = { apiVersion: "v1", kind: "Pod" };
    await isInvalid(
      widgets.create(embedded({ ...type, metadata: { name: "a/b", labels: { "-": "" } } })),
      "spec.template.metadata.name",
      "spec.template.metadata.labels",
    );
    const { template } = await specOf(
      widgets.create(embedded({ ...type, metadata: { x: 1, labels: {} }, x: 1 })),
    );
    expect(template).toEqual({ ...type, metadata: {}, x: 1 });
  }),
  row(
    "stores in one version, with that one's fields and defaults",
    async ({ gizmos, oldGizmos }) => {
      expect(await specOf(oldGizmos.create({ spec: { size: 1, old: "x" } }))).toEqual({ size: 1 });
      expect(await specOf(gizmos.get())).toEqual({ size: 1, tier: "basic" });
    },
  ),
  row("loses what an older version cannot hold", async ({ gizmos, oldGizmos }) => {
    await gizmos.given({ spec: { tier: "gold" } });
    await oldGizmos.merge({ spec: { size: 1 } });
    await succeeds(gizmos.get(), { spec: { tier: "basic" } });
  }),
  row("warns of a deprecated version", async ({ oldGizmos }) => {
    expect((await oldGizmos.get()).warnings).toEqual(['299 - "use \\"v1\\""']);
  }),
  row("lets an invalid value stay, but not change", async ({ gizmos, oldGizmos }) => {
    await oldGizmos.given({ spec: { size: 11 } });
    await succeeds(gizmos.merge({ spec: { label: "x" } }));
    await isInvalid(gizmos.merge({ spec: { size: 12 } }), "spec.size");
  }),
  row("follows an invalid item by its key", async ({ gizmos, oldGizmos }) => {
    const heavy = { name: "a", weight: 11 };
    await oldGizmos.given({ spec: { parts: [heavy] } });
    await succeeds(gizmos.merge({ spec: { parts: [{ name: "b" }, heavy] } }));
    await isInvalid(
      gizmos.merge({ spec: { parts: [{ ...heavy, name: "c" }] } }),
      "spec.parts[0].weight",
    );
  }),
];
