import { expect } from "vitest";
import { fails, isInvalid, ownWords, row, succeeds } from "./row.js";

const JSON_TYPE = { "content-type": "application/json" };
const APPLY_TYPE = { "content-type": "application/apply-patch+yaml" };

/** A ConfigMap as text, so that its data can be what no encoder would write. */
const mapText = (data, name = "a") =>
  `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"${name}"},"data":{${data}}}`;

const applyText = ({ send, maps }, text, query) =>
  send("PATCH", `${maps.path}/a`, text, { fieldManager: "m", ...query }, APPLY_TYPE);

export default [
  row("a write needs a name in its path", async ({ send, blobs, maps }) => {
    await fails(send("PUT", blobs.path, {}), 400, "BadRequest");
    await fails(blobs.merge({}, { name: "" }), 400, "BadRequest");
    await fails(send("PUT", maps.path, {}), 405, "MethodNotAllowed");
  }),
  row("a create of a custom resource ignores a name in the path", async ({ send, blobs }) => {
    const { apiVersion, kind } = await blobs.given();
    const object = { apiVersion, kind, metadata: { name: "b" } };
    await succeeds(send("POST", `${blobs.path}/c`, object), object, 201);
  }),
  row("a name in a path may not hold a percent sign", async ({ maps, blobs }) => {
    await fails(maps.get({ name: "a%b" }), 400, "BadRequest");
    await fails(blobs.delete(undefined, { name: "a%b" }), 400, "BadRequest");
  }),
  row("a custom resource's status cannot be deleted", async ({ widgets }) => {
    await fails(widgets.delete(undefined, { sub: "status" }), 405, "MethodNotAllowed");
  }),
  row(
    "delete options that cannot be read delete nothing",
    async ({ maps }) => {
      await maps.given();
      for (const options of ["{", [], { kind: "Pod" }, { preconditions: { uid: 1 } }])
        await fails(maps.delete(options), 500, undefined);
      await succeeds(maps.delete("null"));
    },
    ownWords,
  ),
  row(
    "a field given twice is a warning, or an error if validation is strict",
    async (api) => {
      const text = mapText('"k":"1","k":"2"');
      const strict = { fieldValidation: "Strict" };
      await fails(api.send("POST", api.maps.path, text, strict, JSON_TYPE), 400, "BadRequest");
      await fails(applyText(api, text, strict), 400, "BadRequest");
      expect(await api.send("POST", api.maps.path, text, {}, JSON_TYPE)).toMatchObject({
        body: { data: { k: "2" } },
        warnings: [expect.stringContaining("duplicate field")],
      });
    },
    ownWords,
  ),
  row("half a surrogate pair is stored as a replacement character", async ({ maps }) => {
    const data = { cut: "😀".slice(0, 1), whole: "😀", text: "\\ud83d" };
    await succeeds(maps.create({ data }), { data: { ...data, cut: "\ufffd" } });
  }),
  row(
    "an apply in JSON may not hold what YAML refuses",
    async (api) => {
      for (const text of ["\x7f", "\x9f", "\ufffe", "\\/", "\\ud83d\\ude00"])
        await fails(applyText(api, mapText(`"k":"${text}"`)), 400, "BadRequest");
      await fails(applyText(api, `[${mapText("")}]`), 400, "BadRequest");
    },
    ownWords,
  ),
  row("an apply in JSON is folded as YAML is", async (api) => {
    const text = mapText('"a":"1\x85 2","b":"1 \u2028 2","c":"1\n2","d":"\\\\/😀",e: f');
    await succeeds(applyText(api, text), {
      data: { a: "1 2", b: "1\u20282", c: "1 2", d: "\\/😀", e: "f" },
    });
  }),
  row("a JSON patch cannot add or remove the whole object", async ({ blobs }) => {
    await blobs.given();
    for (const step of [{ op: "add", path: "", value: {} }, { op: "remove", path: "" }, null])
      await isInvalid(blobs.json([step]));
  }),
  row(
    "a strategic patch's list must agree with its order, and hold one type",
    async ({ maps }) => {
      await maps.given({ metadata: { finalizers: ["a/a"] } });
      for (const metadata of [
        { "$setElementOrder/finalizers": ["a/c", "a/b"], finalizers: ["a/b", "a/c"] },
        { "$setElementOrder/finalizers": ["a/a"], finalizers: ["a/b"] },
        { finalizers: [null] },
      ])
        await fails(maps.strategic({ metadata }), 500, undefined);
    },
    ownWords,
  ),
];
