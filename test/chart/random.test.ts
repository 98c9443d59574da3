import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runHelm } from "../../runtime/controller/chart/helm.js";
import { objectsIn } from "../../runtime/controller/chart/objects.js";
import { keepRandom } from "../../runtime/controller/chart/random.js";
import { describeUnless } from "../support/control-plane.js";
import { noHelm, shopChart } from "./support.js";

const NOTHING = { objects: [], random: {} };
const ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const ASCII = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at)).join("");
let counter = 0;
const random = (length = 16, letters = ALPHANUMERIC) =>
  Array.from(
    createHash("sha512").update(`${counter++}`).digest().subarray(0, length),
    (byte) => letters[byte % letters.length],
  ).join("");
const secret = (data, name = "a") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)])),
});
const release = (render, before = NOTHING) => keepRandom([render(), render(), render()], before);
const textOf = ({ objects }, key, at = 0) => atob(objects[at].data[key]);

test("random text stays while the text around it changes", () => {
  const letters = fc.constantFrom(ALPHANUMERIC, ASCII, "0123456789", "0123456789abcdef");
  const layouts = fc.constantFrom(
    (a, b, port) => `password=${a}\nport=${port}\ntoken=${b}\n`,
    (a, b, port) => `{"password":"${a}","port":${port},"token":"${b}"}`,
    (a, b, port) => `db://user${port}:${a}@host:${port}/?token=${b}`,
  );
  fc.assert(
    fc.property(letters, layouts, fc.integer({ min: 8, max: 64 }), (letters, layout, length) => {
      const made = [];
      const render = (port) => () => {
        const [a, b] = [random(length, letters), random(length, letters)];
        made.push([a, b]);
        return [secret({ a, file: layout(a, b, port) })];
      };
      const last = release(render(3), release(render(5432), release(render(80))));
      expect([textOf(last, "a"), textOf(last, "file")]).toEqual([
        made[0][0],
        layout(...made[0], 3),
      ]);
    }),
    { seed: 15, numRuns: 300 },
  );
});

test("a new object gets the password that is in use, and a new line its own", () => {
  const first = release(() => [secret({ file: `b=${random()}\n` })]);
  const next = release(() => {
    const b = random();
    return [secret({ file: `a=${random()}\nb=${b}\n` }), secret({ b }, "new")];
  }, first);
  const b = textOf(first, "file").slice(2, -1);
  expect(textOf(next, "file")).toMatch(new RegExp(`^a=(?!${b})\\w{16}\nb=${b}\n$`));
  expect(textOf(next, "b", 1)).toBe(b);
});

test("a random name and a random number stay", () => {
  const render = () => [{ ...secret({ a: random() }, `job-${random(5)}`), port: counter }];
  const first = release(render);
  expect(release(render, first).objects).toEqual(first.objects);
});

test("lines that only come in another order are not kept", () => {
  const render = (last) => () => [
    secret({ a: (counter++ % 2 ? ["one", last] : [last, "one"]).join("\n") }),
  ];
  expect(textOf(release(render("six"), release(render("two"))), "a")).toContain("six");
});

test("a pod's random annotation moves only with the settings", () => {
  const render = (level) => () => [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "a" },
      spec: { template: { metadata: { annotations: { sum: random() } } } },
    },
    secret({ password: random(), level }),
  ];
  const first = release(render("info"));
  expect(release(render("info"), first).objects[0]).toEqual(first.objects[0]);
  expect(release(render("warn"), first).objects[0]).not.toEqual(first.objects[0]);
});

test("a salted hash stays only beside a random password", () => {
  const hash = () => `user:$2a$10$${random(53)}`;
  for (const [stays, render] of [
    [false, () => [secret({ hash: hash() })]],
    [true, () => [secret({ hash: hash(), password: random() })]],
  ]) {
    const first = release(render);
    expect(textOf(release(render, first), "hash") === textOf(first, "hash")).toBe(stays);
  }
});

describeUnless(noHelm, "certificates", () => {
  test("stay with their keys until they are for other names", async () => {
    const note = `{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 9 $key }}{{ $key }}
      {{ (genSignedCertWithKey .Values.host nil (list .Values.host) 9 $ca $key).Cert }}port {{ .Values.port }}
      {{ genPrivateKey "ecdsa" }}`;
    async function upgrade(values, before) {
      const once = async () =>
        objectsIn(
          await runHelm(shopChart, { name: "a", namespace: "b", values: { note, ...values } }),
        );
      const result = keepRandom([await once(), await once()], before);
      const text = result.objects.find(({ kind }) => kind === "ConfigMap").data.note;
      return { ...result, text, blocks: text.match(/-----BEGIN[^]*?-----END/g) };
    }
    const first = await upgrade({}, NOTHING);
    const second = await upgrade({ port: 443 }, first);
    expect(second.text).toBe(first.text.replace("port 80", "port 443"));
    const third = await upgrade({ host: "other.example.com" }, second);
    expect(third.blocks.map((each, at) => each === first.blocks[at])).toEqual([false, false, true]);
  });
});
