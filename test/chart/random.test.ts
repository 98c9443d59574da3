// What a chart makes up stays through upgrades, with the real helm.
import { createHash, X509Certificate } from "node:crypto";
import { compareSync } from "bcryptjs";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { NOTHING } from "../../runtime/controller/chart/random/keep.js";
import { recordIn, recordOf } from "../../runtime/controller/chart/record.js";
import { describeUnless } from "../support/control-plane.js";
import {
  byHelm,
  chartOf,
  dataOf,
  firstOrAll,
  inFull,
  noHelm,
  release,
  secretOf,
} from "./support.js";

const MAKERS = ["randAlphaNum 16", "randAscii 24", "randNumeric 6", "uuidv4", "12 | randBytes"];
const STEPS = [
  ..."sha256sum sha1sum b64enc b32enc urlquery toJson quote squote upper html js".split(" "),
  "trunc 40",
  "print .Values.host",
  'printf "%v:%s@db" .Values.port',
  'list .Values.host | join "\\n"',
  'dict "port" .Values.port "key" | toYaml',
  'include "wrap"',
  "cat $v0",
  "print $v1",
];
const WRAP = '{{ define "wrap" }}<{{ . }}>{{ end }}';

const pipeline = fc
  .tuple(fc.nat(2), fc.array(fc.constantFrom(...STEPS), { minLength: 1, maxLength: 4 }))
  .map(([at, steps]) => [`$v${at}`, ...steps].join(" | "));
const values = fc.record({ host: fc.string({ maxLength: 8 }), port: fc.nat(9999) });
const upgrades = fc.record({
  makers: fc.array(fc.constantFrom(...MAKERS), { minLength: 3, maxLength: 3 }),
  staying: fc.array(pipeline, { minLength: 4, maxLength: 8 }),
  added: fc.array(pipeline, { minLength: 4, maxLength: 8 }),
  order: fc.shuffledSubarray([0, 1, 2], { minLength: 3 }),
  before: values,
  after: values,
});

describeUnless(noHelm, "an upgrade", () => {
  test.for(firstOrAll(["a new chart", "new values", "Helm's release"]))(
    "gives what helm gives with the kept texts as constants, for %s",
    { timeout: 1_200_000 },
    async (from) => {
      const property = fc.asyncProperty(upgrades, async (given) => {
        const { makers, staying, added, order, before, after } = given;
        const chartWith = (sources, order) =>
          chartOf(
            WRAP +
              "{{ if .Values.more }}{{ $unused := randAlphaNum 16 }}{{ end }}" +
              order.map((at) => `{{ $v${at} := ${sources[at]} }}`).join("") +
              secretOf({ v0: "$v0", v1: "$v1", v2: "$v2", ...staying }) +
              `{{ if .Values.more }}${secretOf(added, "b")}{{ end }}`,
          );
        const chart = chartWith(makers, [0, 1, 2]);
        const isTakeover = from === "Helm's release";
        const first = await (isTakeover ? byHelm : release)(chart, before);
        const next = await release(
          from === "a new chart" ? chartWith(makers, order) : chart,
          { ...after, more: true },
          isTakeover ? { live: first.objects } : first,
        );
        const constants = [0, 1, 2].map((at) => `b64dec "${btoa(dataOf(first)[`v${at}`])}"`);
        const expected = await byHelm(chartWith(constants, order), { ...after, more: true });
        expect(next.objects).toEqual(expected.objects);
      });
      const numRuns = Math.ceil(Number(process.env.KUBELOOM_CHART_RUNS ?? 100) / 100);
      await fc.assert(property, { seed: 15 + from.length, numRuns, endOnFailure: true });
    },
  );

  test("keeps texts that show only in another form, however long, and a name, a number and a time", async () => {
    const chart = chartOf(
      secretOf({
        long: 'dict "key" (randAscii 400000) "port" .Values.port | toJson',
        hidden: "randAlphaNum 9 | sha256sum | trunc 12",
        time: "print now.UnixNano (add (randInt 0 99999) 1)",
      }) + secretOf({ a: '"b"' }, "job-{{ randAlpha 5 | lower }}"),
    );
    const first = await release(chart, { port: 1 });
    const next = await release(chart, { port: 2 }, first);
    const long = dataOf(first).long.replace(/1\}$/, "2}");
    expect(dataOf(next)).toEqual({ ...dataOf(first), long });
    expect(next.objects[1]).toEqual(first.objects[1]);
  });

  const PASSWORD = '{{ define "password" }}{{ randAlphaNum 12 }}{{ end }}';
  test.for([
    {
      layout: "a key each",
      count: 2,
      body: '{{ range .Values.users }}\n  {{ . }}: {{ include "password" $ | sha1sum | quote }}{{ end }}',
      read: (data) => data,
    },
    {
      layout: "one file",
      count: 10,
      body: '\n  file: |{{ range .Values.users }}\n    - password: {{ template "password" }}\n      user: {{ . }}{{ end }}',
      read: ({ file }) =>
        Object.fromEntries([...file.matchAll(/: (\w+)\n.*: (\w+)/g)].map(([, a, b]) => [b, a])),
    },
  ])("gives each user of a loop their own password, in $layout", async ({ count, body, read }) => {
    const head = `${PASSWORD}apiVersion: v1\nkind: Secret\nmetadata: { name: a }\nstringData:`;
    const users = Array.from({ length: count }, (_, at) => `user${at}`);
    const first = await release(chartOf(head + body), { users });
    const changed = { users: ["new", ...users.slice(1).reverse()] };
    const next = await release(chartOf(`# Version 2\n${head}${body}`), changed, first);
    const [{ user0, ...before }, { new: added, ...after }] = [first, next].map((each) =>
      read(dataOf(each)),
    );
    expect(after).toEqual(before);
    expect(new Set([user0, added, ...Object.values(after)]).size).toBe(count + 1);
  });

  /** A Secret with some keys for each user, and a second one with a line for each. */
  const usersChart = (keys, line, version = "") =>
    chartOf(
      `${version}\napiVersion: v1\nkind: Secret\nmetadata: { name: a }\nstringData:` +
        `{{ range $i, $u := .Values.users }}\n  ${keys}{{ end }}\n  file: |` +
        `{{ range .Values.users }}\n    ${line}{{ end }}`,
    );
  const OWN = "{{ .password | default (randAlpha 9) }}";

  test.for(firstOrAll(["", "# Version 2"]))(
    "moves a password with its user between numbered keys, and to no other user %s",
    async (version) => {
      const chartAt = (version) => usersChart(`key{{ $i }}: ${OWN}`, "-", version);
      const users = [{ email: "ann", password: "hunter2" }, { email: "bob" }, { email: "cy" }];
      const first = await release(chartAt(""), { users });
      const changed = [{ email: "dee" }, { email: "eve" }, { email: "bob", role: "admin" }];
      const next = dataOf(await release(chartAt(version), { users: changed }, first));
      expect(next.key2).toBe(dataOf(first).key1);
      for (const key of [next.key0, next.key1])
        expect(Object.values(dataOf(first))).not.toContain(key);
    },
  );

  test.runIf(inFull).for([
    ["ann", "bob", false],
    ["Аня", "Боря", false],
    ["ann:admin", "ann:reader", true],
    [{ name: "Ann", login: "ann" }, { name: "Ann B", login: "ann" }, true],
    [{ id: 1 }, { id: 2 }, false],
  ])("when the only user %j becomes %j, keeps the password: %s", async ([one, other, isKept]) => {
    const chart = usersChart("key: {{ randAlpha 9 }}", "{{ . }}");
    const first = await release(chart, { users: [one] });
    const next = await release(chart, { users: [other] }, first);
    expect(dataOf(next).key === dataOf(first).key).toBe(isKept);
  });

  test.for(
    firstOrAll([
      {
        what: "the first item makes for all",
        template:
          '{{ $p := "" }}{{ range .Values.items }}{{ $p = $p | default (randAlpha 9) }}' +
          `${secretOf({ key: "$p" }, "{{ . }}")}{{ end }}`,
        steps: [["ann", "a"], ["bob", "a"], ["a"]],
      },
      {
        what: "a document in the values makes",
        template: "{{ range .Values.items }}{{ tpl . $ }}{{ end }}",
        steps: ["# a", "# Secret"].map((start) => [start + secretOf({ key: "randAlpha 9" })]),
      },
    ]),
  )("keeps a password that $what", async ({ template, steps }) => {
    const chart = chartOf(template);
    const all = [];
    for (const items of steps) all.push(await release(chart, { items }, all.at(-1)));
    for (const each of all.slice(1)) expect(dataOf(each)).toEqual(dataOf(all[0]));
  });

  test.runIf(inFull)("keeps a password that was given, in a file with made-up ones", async () => {
    const chart = usersChart("", `{{ .name }}=${OWN}`);
    const users = [{ name: "ann" }, { name: "bob" }];
    const first = await release(chart, { users: [{ name: "ann", password: "hunter2" }, users[1]] });
    expect(dataOf(await release(chart, { users }, first))).toEqual(dataOf(first));
  });

  test.runIf(inFull)("keeps the passwords of made-up users, but not an empty one", async () => {
    const chart = chartOf(
      '{{ define "file" }}{{ range list (randAlpha 9) "root" }}{{ . }}={{ randAlpha 9 }};{{ end }}{{ end }}' +
        secretOf({ file: 'include "file" .', key: "randAlpha (int .Values.length)" }),
    );
    const first = await release(chart, { length: 0 });
    const next = dataOf(await release(chart, { length: 9 }, first));
    expect(next).toEqual({ file: dataOf(first).file, key: expect.stringMatching(/^\w{9}$/) });
  });

  test("does not take a user's position in a list for the user", async () => {
    const chart = chartOf(
      "apiVersion: v1\nkind: Secret\nmetadata: { name: a }\nstringData:{{ $all := list }}" +
        "{{ range until (len .Values.users) }}{{ $p := randAlpha 9 }}{{ $all = append $all $p }}" +
        "\n  {{ index $.Values.users . }}: {{ $p }}{{ end }}\n  sum: x{{ toJson $all | sha1sum }}",
    );
    const first = await release(chart, { users: ["ann", "bob"] });
    const { ann, bob } = dataOf(first);
    const next = dataOf(await release(chart, { users: ["bob", "eve"] }, first));
    expect(next.bob).toBe(bob);
    expect([ann, bob]).not.toContain(next.eve);
  });

  test.runIf(inFull)(
    "tells the passwords of one file apart when values or a new chart move them",
    async () => {
      const file = (...lines) =>
        chartOf(
          secretOf({ file: 'include "file" .' }) + `{{ define "file" }}${lines.join("")}{{ end }}`,
        );
      const line = (key) => `{{ if .Values.${key} }}${key}={{ randAlphaNum 9 }}\n{{ end }}`;
      const read = (each) =>
        Object.fromEntries(
          dataOf(each)
            .file.match(/.+/g)
            .map((l) => l.split("=")),
        );
      const chart = file(line("a"), line("b"), line("c"));
      const first = await release(chart, { a: 1, b: 1 });
      const second = await release(chart, { b: 1, c: 1 }, first);
      expect(read(second).b).toBe(read(first).b);
      expect(Object.values(read(first))).not.toContain(read(second).c);
      const third = await release(file(line("c"), line("b")), { b: 1, c: 1 }, second);
      expect(read(third)).toEqual(read(second));
    },
  );

  test.runIf(inFull)(
    "keeps a password that the values no longer give, but no placeholder",
    async () => {
      const chart = chartOf(
        secretOf({
          given: ".Values.password | default (randAlphaNum 9)",
          unset: 'ternary (randAlphaNum 9) "disabled" (not .Values.password)',
          computed: 'ternary (randAlphaNum 9) (print .Release.Name "-off") (not .Values.password)',
          escaped: ".Values.other | default (randAlphaNum 9) | urlquery",
        }),
      );
      const first = await release(chart, { password: "hunter2", other: "a&b=c" });
      const [unset, computed] = [0, 1].map(() => expect.stringMatching(/^\w{9}$/));
      const kept = { given: "hunter2", escaped: "a%26b%3Dc" };
      expect(dataOf(await release(chart, {}, first))).toEqual({ ...kept, unset, computed });
    },
  );

  test.runIf(inFull)("moves a pod's random annotation only with the settings", async () => {
    const chart = chartOf(
      "apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: d }\n" +
        "spec: { replicas: {{ .Values.n }}, template: { metadata: { annotations: { roll: x{{ randAlpha 9 }} } } } }" +
        secretOf({ level: ".Values.level" }),
    );
    const podOf = ({ objects }) => objects.find(({ spec }) => spec).spec.template;
    const first = await release(chart, { n: 1, level: "info" });
    expect(podOf(await release(chart, { n: 2, level: "info" }, first))).toEqual(podOf(first));
    expect(podOf(await release(chart, { n: 1, level: "warn" }, first))).not.toEqual(podOf(first));
  });

  test("quotes no password in use when the chart fails on it", async () => {
    const secret = secretOf({ password: "$p" });
    const first = await release(chartOf(`{{ $p := randAlpha 9 }}${secret}`));
    const check = '{{ if lt (len $p) 10 }}{{ fail (print $p " is short") }}{{ end }}';
    await expect(
      release(chartOf(`{{ $p := randAlpha 10 }}${check}${secret}`), {}, first),
    ).rejects.toThrow(
      /^helm failed with the random values in use, though not with new ones: app\/templates\/all.yaml:1$/,
    );
  });
});

describeUnless(noHelm, "what depends on its arguments", () => {
  test.runIf(inFull)("a hash stays while its password does, also from Helm's release", async () => {
    const chart = chartOf(
      "{{ $p := randAlphaNum 9 }}" +
        secretOf({ password: "$p", made: 'htpasswd "a" $p', given: "bcrypt .Values.given" }),
    );
    const old = await byHelm(chart, { given: "old" });
    const first = await release(chart, { given: "new" }, { live: old.objects });
    const next = await release(chart, { given: "newer" }, first);
    expect(dataOf(next)).toEqual({ ...dataOf(old), given: expect.any(String) });
    expect(compareSync("new", dataOf(first).given)).toBe(true);
    expect(compareSync("newer", dataOf(next).given)).toBe(true);
  });

  const tls = () =>
    chartOf(
      '{{ $ca := genCAWithKey "ca" 90 (genPrivateKey "ecdsa") }}' +
        '{{ $own := genPrivateKey "ecdsa" | genSignedCertWithKey .Values.host nil (list .Values.host) 10 $ca }}' +
        secretOf({ ca: "$ca.Cert | indent 2", cert: "$own.Cert", key: "$own.Key" }),
    );
  function expectValid(rendering, host) {
    const { ca, cert } = dataOf(rendering);
    const [own, authority] = [cert, ca.replace(/^ +/gm, "")].map(
      (each) => new X509Certificate(each),
    );
    expect([own.checkHost(host), own.verify(authority.publicKey)]).toEqual([host, true]);
  }

  test.runIf(inFull)(
    "a certificate stays until it is for other names or old, and its authority stays",
    async () => {
      const chart = tls();
      const first = await release(chart, { host: "a.test" });
      expect((await release(chart, { host: "a.test", n: 1 }, first)).objects).toEqual(
        first.objects,
      );
      const renamed = await release(chart, { host: "b.test" }, first);
      expectValid(renamed, "b.test");
      expect(dataOf(renamed).ca).toBe(dataOf(first).ca);

      vi.setSystemTime(Date.now() + 6 * 86_400_000);
      onTestFinished(() => void vi.useRealTimers());
      const renewed = await release(chart, { host: "a.test" }, first);
      expectValid(renewed, "a.test");
      expect(dataOf(renewed).cert).not.toBe(dataOf(first).cert);
    },
  );

  test.runIf(inFull)(
    "Helm's certificates stay, until their authority would need the key that it has lost",
    async () => {
      const chart = tls();
      const old = await byHelm(chart, { host: "a.test" });
      const first = await release(chart, { host: "a.test" }, { live: old.objects });
      const second = await release(chart, { host: "a.test", n: 1 }, first);
      expect(second.objects).toEqual(old.objects);
      expectValid(await release(chart, { host: "b.test" }, second), "b.test");
    },
  );
});

describeUnless(noHelm, "with no record", () => {
  test("passwords are read from the objects, in whatever form they have there", async () => {
    const chart = chartOf(
      "{{ $low := randAlpha 12 | lower }}{{ $coded := randAlpha 12 | b64enc }}" +
        "{{ $digest := randAlpha 12 | sha1sum }}" +
        secretOf({
          file: 'printf "host=%s\\nuser=%s:%s@db\\n" .Values.host (randAscii 9) (randAlpha 9)',
          low: "$low",
          coded: "$coded",
          digest: "$digest",
          url: 'print $digest "@" .Values.host',
          sum: "print $low $coded .Values.host | sha256sum",
        }),
    );
    const old = await byHelm(chart, { host: "one" });
    const first = await release(chart, { host: "two" }, { live: old.objects });
    const { file, low, coded, digest } = dataOf(old);
    expect(dataOf(await release(chart, { host: "six" }, first))).toEqual({
      ...dataOf(old),
      file: file.replace("host=one", "host=six"),
      url: `${digest}@six`,
      sum: createHash("sha256").update(`${low}${coded}six`).digest("hex"),
    });
  });

  test.runIf(inFull)("a password is never run as a template, but may hold braces", async () => {
    const given = chartOf(secretOf({ p: ".Values.p" }));
    const takeOver = async (p, more) => {
      const chart = chartOf(`{{ $p := randAlpha 9 }}${secretOf({ p: "$p", more })}`);
      return dataOf(await release(chart, {}, { live: (await byHelm(given, { p })).objects }));
    };
    expect(await takeOver("a{{b", "upper $p")).toEqual({ p: "a{{b", more: "A{{B" });
    const p = "{{ .Release.Name }}";
    expect(await takeOver(p, "tpl $p .")).toEqual({ p, more: p });
  });

  test.runIf(inFull)(
    "a record that anyone may have written gives passwords, and no other text",
    async () => {
      const chart = chartOf(
        secretOf({ hidden: "randAlpha 9 | sha1sum", url: 'print "db.example.com/" (randAlpha 9)' }),
      );
      const { objects: live } = await byHelm(chart);
      const { draws, standIns } = await release(chart, {}, { live });
      standIns.push({ field: "Secret a/data/x", made: "db.example.com", inUse: "planted" });
      const next = await release(chart, {}, { live, draws, standIns, isTrusted: false });
      expect(next.objects).toEqual(live);
    },
  );

  test.for(
    firstOrAll([
      "x\n---\n{apiVersion: v1, kind: Secret, metadata: {name: b}}",
      "p@ss: #word",
      "a #b",
    ]),
  )("the password %j stays data in a template that does not quote it", async (password) => {
    const head = "apiVersion: v1\nkind: Secret\nmetadata: { name: a }\n";
    const { objects } = await byHelm(chartOf(secretOf({ p: ".Values.password" })), { password });
    const chart = chartOf(`${head}stringData:\n  p: {{ randAlpha 9 }}`);
    expect((await release(chart, {}, { live: objects })).objects).toEqual(objects);
  });
});

test.for([{ draws: [{ id: "a" }] }, { draws: {} }, { regenerate: 1 }])(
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
