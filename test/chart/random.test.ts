import { createHash } from "node:crypto";
import { compareSync, hashSync } from "bcryptjs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runHelm } from "../../runtime/controller/chart/helm.js";
import { objectsIn } from "../../runtime/controller/chart/objects.js";
import { piecesOf } from "../../runtime/controller/chart/pieces.js";
import { keepRandom, needsMoreSamples } from "../../runtime/controller/chart/random.js";
import { recordIn, recordOf } from "../../runtime/controller/chart/record.js";
import { Renderer } from "../../runtime/controller/chart/renderer.js";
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
async function release(render, before = NOTHING, options?) {
  const samples = [render(), render(), render()];
  if (needsMoreSamples(samples)) samples.push(render(), render(), render(), render());
  return keepRandom(samples, await before, options);
}
const textOf = ({ objects }, key, at = 0) => atob(objects[at].data[key]);

test("random text stays while the text around it changes", async () => {
  const letters = fc.constantFrom(ALPHANUMERIC, ASCII, "0123456789", "0123456789abcdef");
  const layouts = fc.constantFrom(
    (a, b, port) => `password=${a}\nport=${port}\ntoken=${b}\n`,
    (a, b, port) => `{"password":"${a}","port":${port},"token":"${b}"}`,
    (a, b, port) => `db://user${port}:${a}@host:${port}/?token=${b}`,
    (a, b, port) => JSON.stringify({ password: a, port, token: b }),
    (a, b, port) => `a=${encodeURIComponent(a)}\nport=${port}\ntoken=${encodeURIComponent(b)}`,
  );
  await fc.assert(
    fc.asyncProperty(
      letters,
      layouts,
      fc.integer({ min: 8, max: 64 }),
      async (letters, layout, length) => {
        const made = [];
        const render = (port) => () => {
          const [a, b] = [random(length, letters), random(length, letters)];
          made.push([a, b]);
          return [secret({ a, file: layout(a, b, port) })];
        };
        const last = await release(render(3), release(render(5432), release(render(80))));
        expect([textOf(last, "a"), textOf(last, "file")]).toEqual([
          made[0][0],
          layout(...made[0], 3),
        ]);
      },
    ),
    { seed: 15, numRuns: Number(process.env.KUBELOOM_CHART_RUNS ?? 100) },
  );
});

test("a new object gets the password that is in use, and a new line its own", async () => {
  const first = await release(() => [secret({ file: `b=${random()}\n` })]);
  const next = await release(() => {
    const b = random();
    return [secret({ file: `a=${random()}\nb=${b}\n` }), secret({ b }, "new")];
  }, first);
  const b = textOf(first, "file").slice(2, -1);
  expect(textOf(next, "file")).toMatch(new RegExp(`^a=(?!${b})\\w{16}\nb=${b}\n$`));
  expect(textOf(next, "b", 1)).toBe(b);
});

test("a random name and a random number stay", async () => {
  const render = () => [{ ...secret({ a: random() }, `job-${random(5)}`), port: counter }];
  const first = await release(render);
  expect((await release(render, first)).objects).toEqual(first.objects);
});

test("lines that only come in another order are not kept", async () => {
  const render = (last) => () => [
    secret({ a: (counter++ % 2 ? ["one", last] : [last, "one"]).join("\n") }),
  ];
  expect(textOf(await release(render("six"), release(render("two"))), "a")).toContain("six");
});

test("a pod's random annotation moves only with the settings", async () => {
  const render = (level) => () => [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "a" },
      spec: { template: { metadata: { annotations: { sum: random() } } } },
    },
    secret({ password: random(), level }),
  ];
  const first = await release(render("info"));
  expect((await release(render("info"), first)).objects[0]).toEqual(first.objects[0]);
  expect((await release(render("warn"), first)).objects[0]).not.toEqual(first.objects[0]);
});

test.for([0, 1])("a sign that came out alike stays in its password (rendering %i)", async (at) => {
  const made = [];
  const render = (port, isUnlucky) => {
    let count = 0;
    return () => {
      const edge = () => (isUnlucky && count <= 3 ? "#" : random(1, ASCII));
      count++;
      made.push(edge() + random(14, ASCII) + edge());
      return [secret({ file: `password=${made.at(-1)}\nport=${port}` })];
    };
  };
  const last = await release(render(443, at === 1), release(render(80, at === 0)));
  expect(textOf(last, "file")).toBe(`password=${made[0]}\nport=443`);
});

test("fixed text is found between random texts whose lengths vary but add up alike", () => {
  const samples = ["ab port=8080 cde", "fgh port=8080 ij", "kl port=8080 mno"];
  expect(piecesOf(samples)).toEqual(["", "ab", " port=8080 ", "cde", ""]);
});

test("a salted hash is of the password in use, whether that is random or given", async () => {
  const hashOf = (password) => hashSync(password, 10).replace("$2b", "$2a");
  const render = (given, hasCopy?) => {
    let count = 0;
    return () => {
      const password = random();
      // Only the first rendering's hashes are read, and a real one is slow.
      const hash = count++ === 0 ? hashOf : () => `$2a$10$${random(53)}`;
      const users = `a:${hash(given)}\nb:${hash(password)}`;
      return [secret({ password, users, ...(hasCopy && { copy: hash(password) }) })];
    };
  };
  const hashesOf = (rendering) => textOf(rendering, "users").match(/\$.*/g);
  const first = await release(render("old"));
  const next = await release(render("new", true), first);
  expect(textOf(next, "password")).toBe(textOf(first, "password"));
  expect(compareSync("new", hashesOf(next)[0])).toBe(true);
  expect(hashesOf(next)[1]).toBe(hashesOf(first)[1]);
  expect(compareSync(textOf(first, "password"), textOf(next, "copy"))).toBe(true);
  const again = await release(render("old"), first, { hasSameValues: true });
  expect(again.objects).toEqual(first.objects);
});

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
test.for([
  ["a digest", (a) => sha256(a)],
  ["a digest of a field", (a, _, user) => sha256(`db://${user}:${a}@db`)],
  ["base64", (a, _, user) => `{"auth":"${btoa(`${user}:${a}`)}"}`],
  ["a file in base64", (a, _, user) => btoa(`why???\nuser=${user}\npassword=${a}\n`)],
  ["a longer word", (a, _, user) => `${user}${a}`],
  ["a pair", (a, b, user) => `${a}:${user.length}:${b}`],
])("what is computed from a password follows the values: %s", async ([, compute]) => {
  const fields = (a, b, user) => ({ a, b, url: `db://${user}:${a}@db` });
  const render = (user, has) => () => {
    const [a, b] = [random(), random()];
    return [secret({ ...fields(a, b, user), ...(has && { computed: compute(a, b, user) }) })];
  };
  for (const had of [true, false]) {
    const first = await release(render("ann", had));
    const [a, b] = [textOf(first, "a"), textOf(first, "b")];
    expect((await release(render("bertha", true), first)).objects).toEqual([
      secret({ ...fields(a, b, "bertha"), computed: compute(a, b, "bertha") }),
    ]);
  }
});

test("a new field gets the escaped form, or a part, of what is in use", async () => {
  const render = (isNew) => () => {
    const [a, b, c] = [random(32, `${ALPHANUMERIC}/&?:@+=#,;`), random(), random()];
    const more = { b, query: `?password=${encodeURIComponent(a)}&tls` };
    return [secret({ a, pair: `${b}:${c}`, ...(isNew && more) })];
  };
  const first = await release(render(false));
  const next = await release(render(true), first);
  expect(["pair", "b", "query"].map((key) => textOf(next, key))).toEqual([
    textOf(first, "pair"),
    textOf(first, "pair").split(":")[0],
    `?password=${encodeURIComponent(textOf(first, "a"))}&tls`,
  ]);
});

test.for([{ random: { a: [1, "b", ""] } }, { random: { a: [] } }, { regenerate: 1 }])(
  "a record with %j counts as lost",
  (change) => {
    const read = (more) => {
      const { data } = recordOf({ ...NOTHING, regenerate: "", ...more });
      return recordIn({ data: { release: data } });
    };
    expect(read({})).toBeDefined();
    expect(read(change)).toBeUndefined();
  },
);

describeUnless(noHelm, "a chart", () => {
  test("is rendered more often where a random sign could pass for fixed text", async () => {
    const input = { name: "a", namespace: "b", values: { note: "a={{ randAscii 32 }};" } };
    const renderer = new Renderer({ chart: shopChart, kinds: [] });
    expect(await renderer.samples(input, "", false, new AbortController().signal)).toHaveLength(7);
  });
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
      const result = await keepRandom([await once(), await once()], before);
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
