import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { toStandardYaml } from "../../runtime/meta/reading/leniency.js";
import { InputError, limits, parseManifests } from "../../runtime/manifests/index.js";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";

const objects = (input) => parseManifests(input, "in.yaml").map(({ object }) => object);

/** YAML for the value of `data`, and what it means to kubectl. */
const values = [
  [String.raw`"it\'s \\'"`, "it's \\'"],
  ["[+, -,\ta,#b\n c]#d", ["+", "-", "a", "c"]],
  ['"a"#b', "a"],
  ["[y, Yes, ON, n, no, Off, yEs, TRUE]", [true, true, true, false, false, false, "yEs", true]],
  ["[~, null, Null, nULL, '']", [null, null, null, "nULL", ""]],
  [
    "[0644, 0o17, 0x1F, 0b11, 1_000, +1, -0x10, 08, 1e3, .5, 1., 1_0.5]",
    [420, 15, 31, 3, 1000, 1, -16, 8, 1000, 0.5, 1, 10.5],
  ],
  [
    "[2030-01-02, 12:30, =, <<, 1.2.3, 1e, 0x, _1, 1e999]",
    ["2030-01-02", "12:30", "=", "<<", "1.2.3", "1e", "0x", "_1", "1e999"],
  ],
  ["{y: 1, 010: 2, 'n': 3, 1.5: 4}", { true: 1, 8: 2, n: 3, 1.5: 4 }],
  ["{a: 1, a: 2}", { a: 2 }],
  [
    "[!!str 1, !!float 1, !!binary aGk=, !own text, !own [1], !own {a: 1}]",
    ["1", 1, "hi", "text", [1], { a: 1 }],
  ],
  [
    "[&a {p: 1, q: 1}, &b {q: 2, r: 2}, {<<: [*a, *b], p: 3}]",
    [
      { p: 1, q: 1 },
      { q: 2, r: 2 },
      { p: 3, q: 1, r: 2 },
    ],
  ],
  ["{a: 1, <<: {a: 2}, '<<': 3}", { a: 2, "<<": 3 }],
  ["\n  list: [\n    a, # it's [\n  b's\n  ]", { list: ["a", "b's"] }],
  ["\n  - text: 'one\n\n'\n    next: \"two\n  three\"", [{ text: "one\n", next: "two three" }]],
  [
    '\n  block: |\n    key: "\n    [\n  plain: a\n    "b\n  list: [\n  ]',
    { block: 'key: "\n[\n', plain: 'a "b', list: [] },
  ],
  ["\n  key:\n    [a,\n  b]\n  other: &x {\n  }", { key: ["a", "b"], other: {} }],
];
const document = (yaml) =>
  `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\ndata: ${yaml}\n`;

test.for(values)("reads %j", ([yaml, value]) => {
  expect(objects(document(yaml))[0].data).toEqual(value);
  expect(objects(document(yaml).replaceAll("\n", "\r\n"))[0].data).toEqual(value);
});

describeUnless(noControlPlane, "kubectl", () => {
  test("reads those values the same", async () => {
    const { kubectl } = await findBinaries();
    const args = [
      "--kubeconfig=/dev/null",
      "label",
      "--local",
      "-f",
      "-",
      "a=b",
      "-o",
      "jsonpath-as-json={.data}",
    ];
    for (const [yaml, value] of values) {
      const { stdout, stderr } = spawnSync(kubectl, args, {
        input: document(yaml),
        encoding: "utf8",
      });
      expect(stderr, yaml).toBe("");
      expect(JSON.parse(stdout), yaml).toEqual([value]);
    }
  });
});

describe("files", () => {
  const text = "a: é😀\n---\nb: 2\n";
  const utf16 = Buffer.from(`\uFEFF${text}`, "utf16le");
  test.for([
    ["UTF-8 with a mark", Buffer.from(`\uFEFF${text}`)],
    ["UTF-16LE", utf16],
    ["UTF-16BE", Buffer.from(utf16).swap16()],
    ["marked files that were joined", Buffer.from("\uFEFFa: é😀\n---\n\uFEFFb: 2\n")],
    ["empty documents", `---\n# nothing\n---\n${text}---\nnull\n---\n`],
    ["a stream of JSON", '{\n\t"a": "é\\ud83d\\ude00"\n}{"b": 2}\n'],
    ["a JSON list", '[{"a": "é😀"}, {"b": 2}]'],
    ["directives", `%YAML 1.1\n---\n${text}`],
    ["JSON between separators", '{"a": "é😀"}\n---\n{"b": 2}'],
    [
      "lists in lists",
      "kind: List\nitems:\n- a: é😀\n- {kind: List, items: [{b: 2}]}\n- {kind: List, items: null}",
    ],
  ])("reads %s", ([, input]) => {
    expect(objects(input)).toEqual([{ a: "é😀" }, { b: 2 }]);
  });

  test("a typed list gives its items their type", () => {
    expect(objects("{apiVersion: v1, kind: PodList, items: [{a: 1}]}")).toEqual([
      { apiVersion: "v1", kind: "Pod", a: 1 },
    ]);
  });

  test("a custom resource whose kind ends in List is no list", () => {
    const allowList = {
      apiVersion: "example.com/v1",
      kind: "AllowList",
      metadata: { name: "a" },
      items: ["b"],
    };
    expect(objects(JSON.stringify(allowList))).toEqual([allowList]);
  });

  test("__proto__ is a field, and aliases are copies", () => {
    const [object] = objects("__proto__: &a {b: 1}\nc: *a");
    expect(JSON.stringify(object)).toBe('{"__proto__":{"b":1},"c":{"b":1}}');
    expect(object.c).not.toBe(Object.values(object)[0]);
  });

  test.for([
    ["a: 1\n---\nkind: List\nitems:\n- {}\n- b:\n  - 1\n  - c: 2\n", 8],
    ['{"a": 1}\n{"kind": "List", "items": [{},\n{"b": [1,\n{"c": 2}]}]}', 4],
  ])("finds the line of a field", ([input, line]) => {
    const manifest = parseManifests(input, "in.yaml").at(-1);
    expect(manifest.placeOf(["b", 1, "c"])).toBe(`in.yaml:${line}`);
    expect(manifest.placeOf(["b", 1, "absent"])).toBe(`in.yaml:${line}`);
  });
});

const laughs = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`);
const chain = Array.from({ length: 300 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}]`);

test.for([
  ["a: 1\n  b: hunter2\n", /^in.yaml:2: not valid YAML or JSON: bad indentation[^\n]*entry$/],
  ['{"a": 1,\n"b" 2}', /^in.yaml:2: not valid YAML or JSON/],
  ["a: 1\n---\njust text", /^in.yaml:3: expected an object/],
  ["a: 1\n---\nb: 1\n---\nc: 1\n d: 2", /^in.yaml:6: not valid/],
  [`${["a0: &a0 x", ...laughs.slice(0, 15)].join("\n")}\n---\n`.repeat(50), /aliases expand/],
  ["a: 1\nnull: 2", /^in.yaml:2: .*put it in quotes/],
  [
    "a: 1\n{{- if .Values.b }}\nb: 2\n{{- end }}",
    /^in.yaml:2: this is an unrendered Helm template/,
  ],
  ["a:\n  name: {{ .Release.Name }}", /^in.yaml:2: this is an unrendered Helm template/],
  ["a: |\n  {{ .Go.Template }}\nb: 1\n c: 2", /^in.yaml:4: not valid YAML/],
  [
    Buffer.from("a: 1\nb: caf\xe9", "latin1"),
    /^in.yaml:2: not valid utf-8 text; save the file as UTF-8/,
  ],
  ["```yaml\na: 1\n```", /^in.yaml:1: .*Markdown fence/],
  ['{\n  // A comment.\n  "a": 1\n}', /^in.yaml:2: .*remove the comment/],
  ["a:\u00a01\nb: 2", /^in.yaml:1: .*no-break space/],
  ["a: &a [*a]", /contains it/],
  [["a0: &a0 x", ...laughs].join("\n"), /aliases expand to more than the limit/],
  [["a0: &a0 x", ...chain].join("\n"), /nest deeper than the limit/],
  ["[".repeat(100_000) + "]".repeat(100_000), /256/],
])("refuses bad input (%#)", ([input, message]) => {
  expect(() => objects(input)).toThrow(InputError);
  expect(() => objects(input)).toThrow(message);
});

test("refuses input over the size limit", () => {
  expect(() => objects(new Uint8Array(limits.bytes + 1))).toThrow(
    "in.yaml: larger than the limit of 256 MiB",
  );
});

test("rewriting to standard YAML never changes what a file means", () => {
  const text = fc.string({
    unit: fc.constantFrom(..."ab \n\"'[]{}#:-|>&!,", "\n  ", "key: "),
    maxLength: 40,
  });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(text, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const style = fc.record({
    flowLevel: fc.integer({ min: -1, max: 3 }),
    lineWidth: fc.constantFrom(20, 80),
    seqNoIndent: fc.boolean(),
  });
  fc.assert(
    fc.property(value, style, (data, options) => {
      const yaml = dump({ data }, options);
      expect(objects(toStandardYaml(yaml))).toEqual(objects(yaml));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
