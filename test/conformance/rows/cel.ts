import { expect } from "vitest";
import { picker } from "../compare/changes.js";
import {
  failing,
  failingInOtherWords,
  holding,
  properties,
  refused,
  values,
} from "./cel-expressions.js";
import { SCHEMA, settles, toolsFor, until, version } from "./crds.js";
import { fails, isInvalid, ownWords, row, succeeds } from "./row.js";

const ruled = (schema, ...rules) => ({
  ...schema,
  "x-kubernetes-validations": rules.map((rule) => (typeof rule === "string" ? { rule } : rule)),
});
const object = (fields, ...rules) => ruled({ type: "object", properties: fields }, ...rules);
const [integer, text] = [{ type: "integer" }, { type: "string", maxLength: 20 }];
const list = (items, more) => ({ type: "array", maxItems: 9, items, ...more });
const keyed = (fields, ...rules) =>
  list(
    { ...object({ name: text, ...fields }, ...rules), required: ["name"] },
    { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
  );
const versionsOf = (root, more) => ({
  versions: [version("v1", {}, { schema: { openAPIV3Schema: root }, ...more })],
});

/** Installs a CRD, and returns what writes its one object. Only what follows is compared. */
async function withSchema(api, root, more) {
  const tools = toolsFor(api);
  await tools.install(versionsOf(root, more));
  api.transcript.length = 0;
  return { ...tools, write: (content) => tools.apply("a", {}, content) };
}

const causesOf = async (request) => (await fails(request, 422, "Invalid")).details.causes;

/** The message for each of some rules on the table's object. Each rule's own message is its number. */
async function outcomes(api, rules) {
  const spec = object(properties, ...rules.map((rule, i) => ({ rule, message: `#${i}` })));
  const { write } = await withSchema(api, object({ spec }));
  const causes = await causesOf(write({ spec: values }));
  return rules.map(
    (_, i) => causes.find(({ message }) => message.endsWith(`#${i}`))?.message ?? "passed",
  );
}

const allFail = (rules) => async (api) => {
  const messages = await outcomes(api, rules);
  expect(rules.filter((_, i) => !messages[i].includes(" rule: #"))).toEqual([]);
};

/** Pieces that texts are made of, and what is computed from each text. Null stands for a refusal. */
const READINGS = [
  [
    "http: :// // / / a b.c : :80 @ [::1] ? # % %2f %41 %c3%a9 = & + ; é * | . ",
    "isURL(self) ? 'yes' : 'no'",
    "[url(self)].map(u, [u.getScheme(), u.getHost(), u.getHostname(), u.getPort(), u.getEscapedPath()].join(' '))[0]",
    "'%s'.format([url(self).getQuery()])",
  ],
  [
    ":: :: : 1: 0: ffff: FE80: 1 0 00a 1.2.3.4 0.0.0.0 .01 %a /8 /0 /64 /129",
    "'%s %s %s'.format([string(ip(self)), ip.isCanonical(self), ip(self).isGlobalUnicast()])",
    "string(cidr(self).masked())",
  ],
  [
    "1 1 0 25 000 . .5 - + m k Ki Gi Ei E e3 e-2 n",
    "'%s %s'.format([quantity(self).isInteger(), quantity(self).asApproximateFloat()])",
    "string(quantity(self).add(1).asInteger())",
    "string(double(self))",
    "'%s %e %.3f'.format([double(self), double(self), double(self)])",
  ],
  ["1 30 0 .5 . - h m s ms us d", "string(duration(self))", "string(int(self))"],
  [
    "1.2.3 1.2.3 1. 2 0 03 v - + .a .1 a",
    "string(semver(self).compareTo(semver('1.2.3-a.1')))",
    "string(semver(self, true).compareTo(semver('1.2.3-1')))",
  ],
];

export default [
  row("texts are read as on the server, whatever they hold", async (api) => {
    const pick = picker(process.env.KUBELOOM_SEED ?? "texts");
    const count = 60;
    const [fields, content] = [{}, {}];
    for (const [i, [pieces, ...readings]] of READINGS.entries()) {
      const rules = readings.map((reading, n) => ({
        rule: "false",
        message: `${n} null`,
        messageExpression: `'${n} %s: %s'.format([self, ''.split(',').map(once, ${reading})[0]])`,
      }));
      fields[`texts${i}`] = list(ruled({ type: "string", maxLength: 50 }, ...rules), {
        maxItems: count,
      });
      const piece = () => pick(pieces.split(" ")) || " ";
      content[`texts${i}`] = Array.from({ length: count }, () =>
        Array.from({ length: pick([1, 2, 3, 4, 6]) }, piece)
          .join("")
          .replace(/(e-?\d\d)\d+/i, "$1"),
      );
    }
    for (const [i, text] of ["/a", "::1", "1", "1s", "1.2.3"].entries())
      content[`texts${i}`][0] = text;
    const { write } = await withSchema(api, object(fields));
    const read = (await causesOf(write(content))).filter(
      ({ message }) => !message.endsWith("null"),
    );
    expect(new Set(read.map(({ field }) => field.split("[")[0])).size).toBe(READINGS.length);
  }),

  row("the table's true expressions are true", async (api) => {
    const messages = await outcomes(
      api,
      // The server takes this list for empty when it estimates costs, some of which it finds endless.
      holding.map((rule) => `!''.split(',').all(once, ${rule}\n)`),
    );
    const wrong = holding.flatMap((rule, i) =>
      /^Invalid value: ("object": )?#/.test(messages[i]) ? [] : `${rule} => ${messages[i]}`,
    );
    expect(wrong).toEqual([]);
  }),
  row("an error refuses the object, and says why", allFail(failing)),
  row("so does text that cannot be parsed", allFail(failingInOtherWords), ownWords),

  row(
    "a CRD is refused for each rule that does not compile",
    async (api) => {
      const causes = await causesOf(
        toolsFor(api).define(versionsOf(object({ spec: object(properties, ...refused) }))),
      );
      const isRefused = (i) => causes.some(({ field }) => field.endsWith(`validations[${i}].rule`));
      expect(refused.filter((_, i) => !isRefused(i))).toEqual([]);
    },
    ownWords,
  ),

  row(
    "a CRD is refused for a rule's other faults",
    async (api) => {
      const at = `${SCHEMA}.properties[a]`;
      const having = (a) => toolsFor(api).define(versionsOf(object({ a })));
      for (const [key, rule] of [
        ["rule", { rule: " " }],
        ["message", { rule: "true ||\nfalse" }],
        ["message", { message: "a\nb" }],
        ["messageExpression", { messageExpression: "1" }],
        ["reason", { reason: "Because" }],
        ["fieldPath", { fieldPath: ".b" }],
        ["optionalOldSelf", { optionalOldSelf: true }],
      ])
        await isInvalid(
          having(object({}, { rule: "true", ...rule })),
          `${at}.x-kubernetes-validations[0].${key}`,
        );
      await isInvalid(
        having(list(ruled(integer, "self == oldSelf"))),
        `${at}.items.x-kubernetes-validations[0].rule`,
      );
    },
    ownWords,
  ),

  row("a rule chooses its message, reason and path", async (api) => {
    const labels = {
      type: "object",
      maxProperties: 9,
      additionalProperties: ruled(text, "self != 'x'"),
    };
    const spec = object(
      {
        n: ruled(integer, " self > 1 "),
        "a.b": object({ c: text }),
        labels,
        rows: list(ruled(text, "self != 'x'")),
      },
      ...[
        { message: " plain ", fieldPath: ".n" },
        {
          messageExpression: "'n is %d'.format([self.n])",
          reason: "FieldValueForbidden",
          fieldPath: "['a.b'].c",
        },
        {
          messageExpression: "self.labels.none",
          message: "failed",
          reason: "FieldValueRequired",
          fieldPath: ".labels.k",
        },
        { messageExpression: "' '", reason: "FieldValueDuplicate" },
        { messageExpression: "'two\\nlines'" },
      ].map((more) => ({ rule: "false", ...more })),
    );
    const root = object({ spec }, "self.metadata.name != 'a'", {
      rule: "self.kind != 'Toy'",
      fieldPath: ".spec.rows",
    });
    const { write } = await withSchema(api, root);
    await isInvalid(
      write({ spec: { n: 1, labels: { "a/b": "x" }, rows: ["y", "x"] } }),
      ..."<nil> spec spec.n spec.a.b.c spec.labels[k] spec.labels[a/b] spec.rows spec.rows[1]".split(
        " ",
      ),
    );
    await isInvalid(write({ spec: { rows: Array(10).fill("x") } }), "spec.rows", "<nil>");
  }),

  row("a transition rule runs where a value has an earlier self", async (api) => {
    const fixed = ruled(integer, "self == oldSelf");
    const starts = {
      rule: "self == oldSelf.orValue(0) + 1",
      optionalOldSelf: true,
      messageExpression: "'was %d'.format([oldSelf.orValue(0)])",
    };
    const map = { type: "object", maxProperties: 9, additionalProperties: fixed };
    const { write } = await withSchema(
      api,
      object({ fixed, step: ruled(integer, starts), rows: keyed({ fixed }), map }),
    );
    await isInvalid(write({ step: 2 }), "step");
    await succeeds(write({ step: 1, rows: [{ name: "a", fixed: 1 }], map: { a: 1 } }));
    const rows = [
      { name: "b", fixed: 2 },
      { name: "a", fixed: 2 },
    ];
    await isInvalid(
      write({ step: 1, rows, map: { a: 2, b: 2 } }),
      "step",
      "rows[1].fixed",
      "map[a]",
    );
    await succeeds(write({ fixed: 1 }));
    await isInvalid(write({ fixed: 2 }), "fixed");
  }),

  row("a rule on a field of any type sees it as that type", async (api) => {
    const fields = Object.entries(properties).filter(
      ([name]) => !/^(untyped|slashed|things|wholes|homes|loose|embedded)$/.test(name),
    );
    const rule = { rule: "self == oldSelf.orValue(self)", optionalOldSelf: true };
    const { write } = await withSchema(
      api,
      object(Object.fromEntries(fields.map(([name, field]) => [name, ruled(field, rule)]))),
    );
    const content = Object.fromEntries(fields.map(([name]) => [name, values[name]]));
    await succeeds(write(content));
    await succeeds(
      write({ ...content, wait: "90m", time: "2024-03-09T23:30:00.25Z", set: ["b", "a"] }),
    );
    const changes = {
      wait: "1s",
      day: "2024-03-01",
      bytes: "YQ==",
      port: "80",
      double: 2.5,
      ints: [1, 2, 3],
    };
    await isInvalid(write({ ...content, ...changes }), ...Object.keys(changes));
  }),

  row("inside an optional oldSelf, values have no schema", async (api) => {
    const rules = `type(old.wait) == string && type(old.double) == int && has(old.nothing)
      old.set != ['b', 'a'] && self.set == old.set && self.pairs[1] == old.pairs[0]
      old.inner == self.inner && self.inner == old.inner && self.labels == old.labels
      old.loose != self.loose && self.loose != old.loose
      self.loose == old.loose
      old.namespace == 1 && !has(old.__namespace__)
      old.time == self.time`.split(/\n\s*/);
    const { things: _, ...fields } = properties;
    const spec = object(
      fields,
      ...rules.map((rule, i) => ({
        rule: `!oldSelf.hasValue() || !''.split(',').all(once, ${rule.replaceAll("old", "oldSelf.value()")})`,
        optionalOldSelf: true,
        message: `#${i}`,
        // To a message, `oldSelf` is not optional after all, so this fails.
        messageExpression: "oldSelf.hasValue() ? 'some' : 'none'",
      })),
    );
    const { write } = await withSchema(api, object({ spec }));
    await succeeds(write({ spec: values }));
    const causes = await causesOf(write({ spec: { ...values, int: 4 } }));
    expect(
      causes.map(({ message }) => message.replace(/^.*?"object": ('no such overload')?.*#/, "$1")),
    ).toEqual(["0", "1", "2", "3", "'no such overload'4", "5"]);
  }),

  row("a write to status is held to the rules of the whole object", async (api) => {
    const counted = object({ n: integer });
    const root = object(
      { spec: counted, status: counted },
      "self.?status.n.orValue(0) <= self.spec.n",
    );
    const { write, patch, objects } = await withSchema(api, root, { subresources: { status: {} } });
    await succeeds(write({ spec: { n: 1 }, status: { n: 5 } }));
    await isInvalid(patch(`${objects()}/a/status`, { status: { n: 2 } }), "<nil>");
  }),

  row(
    "a new rule only warns of a value that has not changed",
    async (api) => {
      const schemaWith = (...rules) => {
        const n = ruled(integer, ...rules);
        const whole = rules.map(() => "false");
        return object({
          n,
          other: integer,
          plain: list(n),
          rows: ruled(keyed({ n }), ...whole),
          spec: object({ n: integer }, ...whole),
        });
      };
      const { write, patch, path, objects, apply } = await withSchema(api, schemaWith());
      const rows = [
        { name: "a", n: 0 },
        { name: "b", n: 0 },
      ];
      await succeeds(write({ n: 0, plain: [0], rows, spec: { n: 0 } }));
      await succeeds(patch(path, { spec: versionsOf(schemaWith("self > 0")) }));
      let count = 0;
      await until(() => isInvalid(apply(`b${count++}`, {}, { n: 0 }), "n"));

      const change = (body) => patch(`${objects()}/a`, body);
      const { code, warnings } = await change({ other: 1, rows: rows.toReversed() });
      expect({ code, warnings: warnings.length }).toEqual({ code: 200, warnings: 6 });
      await isInvalid(change({ n: -1, spec: { n: 1 } }), "n", "spec");
      await isInvalid(change({ plain: [0, 1] }), "plain[0]");
      await isInvalid(change({ rows: [rows[0], { name: "b", n: -1 }] }), "rows", "rows[1].n");
    },
    settles,
  ),

  row("a rule that runs too long is stopped", async (api) => {
    const numbers = list(integer, { maxItems: 1000 });
    const { write } = await withSchema(
      api,
      object({ a: ruled(numbers, "self.all(a, self.all(b, true))", "false") }),
    );
    const [{ message }, ...others] = await causesOf(write({ a: Array(1000).fill(1) }));
    expect([message, others]).toEqual([expect.stringContaining("cost limit exceeded"), []]);
  }),
];
