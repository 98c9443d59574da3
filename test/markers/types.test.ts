import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { crdsFromTypes } from "../../generator/markers/index.js";
import { root } from "../support/paths.js";
import { crdsOf, specOf, withKind } from "./support.js";

const string = { type: "string" };
const open = { "x-kubernetes-preserve-unknown-fields": true };
const object = (properties, ...required) => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
});
const strings = (...values) => ({ type: "string", enum: values });

describe("a type's schema", () => {
  const PAIR = "interface Pair { /** @maxLength 1 */ a: string; b?: boolean }";
  const a = { type: "string", maxLength: 1 };
  const b = { type: "boolean" };

  test.for([
    ["type Spec = ReadonlyArray<Readonly<string>>", { type: "array", items: string }],
    ['/** @const "a b" */ type Spec = string', strings("a b")],
    ['/** @const @readOnly @examples ["a"] */ type Spec = string', string],
    ["/** @TJS-format email */ type Spec = string", { ...string, format: "email" }],
    ["/** +k8s:maxLength=1\n+patchStrategy=merge */ type Spec = string", a],
    ["/** +Inf is fine. */ type Spec = string", { ...string, description: "+Inf is fine." }],
    [
      '/** @kubebuilder:default={"a",b} */ type Spec = string[]',
      { type: "array", items: string, default: ["a", "b"] },
    ],
    ["type Spec = readonly string[]", { type: "array", items: string }],
    [
      "type Spec = [first: string, ...rest: string[]]",
      { type: "array", items: string, minItems: 1 },
    ],
    ["type Spec = true", { type: "boolean", enum: [true] }],
    ["type Spec = true | false", b],
    ["type Spec = -1 | 1", { type: "integer", enum: [-1, 1] }],
    ['type Spec = "a" | (string & {})', string],
    ['type Spec = string & { readonly brand: "id" }', string],
    ['type Spec = `${"a" | "b"}-${1 | 2}`', strings("a-1", "a-2", "b-1", "b-2")],
    ['type Spec = `a.${string}` | "*"', { type: "string", pattern: String.raw`^a\.[\s\S]*$|^\*$` }],
    ["enum Spec { A, B }", { type: "integer", enum: [0, 1] }],
    ['enum E { A = "a", B = "b" } type Spec = E.B', strings("b")],
    ['enum E { A = "a", B = "b" } type Spec = keyof typeof E', strings("A", "B")],
    [
      'const E = { A: "a", B: "b" } as const; type Spec = (typeof E)[keyof typeof E]',
      strings("a", "b"),
    ],
    ['type Spec = Exclude<"a" | "b" | null, "a" | null>', strings("b")],
    ["type Spec = any", open],
    ["type Spec = string | number | boolean | Spec[] | { [key: string]: Spec }", open],
    ["type Spec = object", { type: "object", ...open }],
    ["type Spec = Record<string, never>", { type: "object" }],
    ['type Spec = Record<"a" | "b", string>', object({ a: string, b: string }, "a", "b")],
    ["interface Spec { a: string | undefined; b?: never }", object({ a: string })],
    [
      "interface Spec { /** @optional */ a: string; /** @required */ b?: boolean }",
      object({ a: string, b }, "b"),
    ],
    ["interface Spec { a?: string } interface Spec { b?: boolean }", object({ a: string, b })],
    ['const key = "a"; interface Spec { [key]?: string }', object({ a: string })],
    ["namespace N { export type A = string } type Spec = N.A", string],
    [`${PAIR} type Spec = Partial<Pair>`, object({ a, b })],
    [`${PAIR} type Spec = Required<Pair>`, object({ a, b }, "a", "b")],
    [`${PAIR} type Spec = Pair["a"]`, a],
    [`${PAIR} type Spec = { [K in keyof Pair]?: Pair[K] }`, object({ a, b })],
    [
      `${PAIR} interface Spec extends Omit<Pair, "b"> { a: "x" }`,
      object({ a: { ...a, enum: ["x"] } }, "a"),
    ],
    [
      `${PAIR} type Deep<T> = T extends object ? { [K in keyof T]?: Deep<T[K]> } : T; type Spec = Deep<{ p: Pair }>`,
      object({ p: object({ a, b }) }),
    ],
    [
      "interface Box<T = string> { v?: T } type Spec = Box<Box>",
      object({ v: object({ v: string }) }),
    ],
    [
      'interface Node { next?: Node; a?: string } type Spec = Omit<Node, "next">',
      object({ a: string }),
    ],
    [
      '/** @rule self.a != "" @message no\n@rule self.b */ interface R { a?: string; b?: boolean } type Spec = Pick<R, "b">',
      { ...object({ b }), "x-kubernetes-validations": [{ rule: "self.b" }] },
    ],
    [
      'import type { Container as C } from "kubeloom/kubernetes/core/v1"; type Spec = NonNullable<C["ports"]>[number]["hostPort"]',
      { type: "integer", format: "int32" },
    ],
    [
      "/** Mine. */ interface Condition { a?: string } type Spec = Condition",
      { description: "Mine.", ...object({ a: string }) },
    ],
  ])("of %s", async ([source, schema]) => {
    expect(await specOf(source)).toEqual(schema);
  });

  test("keeps fields that are named like those of every object", async () => {
    const { properties } = await specOf(
      "interface Spec { __proto__?: string; constructor?: string; toString?: string }",
    );
    expect(Object.keys(properties)).toEqual(["__proto__", "constructor", "toString"]);
  });

  test("takes types from generated code and from packages, whatever their comments hold", async () => {
    const [crd] = await crdsOf({
      "generated/types.ts":
        "// Code generated by kubeloom. DO NOT EDIT.\n/** @format integer\n@rule must be odd */ export type A = number;",
      "node_modules/lib/index.d.ts":
        "declare global { interface Array<T> { first: T } }\n/** @custom */ export type B = string;",
      "types.ts": withKind(`import type { A } from "./generated/types.js";
        import type { B } from "lib";
        interface Spec { a?: A; b?: Array<B> }`),
    });
    expect(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec).toEqual(
      object({ a: { type: "integer" }, b: { type: "array", items: string } }),
    );
  });

  test("follows built-in types through a file that exports them all", async () => {
    const [crd] = await crdsOf({
      "k8s.ts": 'export * from "kubeloom/kubernetes/networking.k8s.io/v1";',
      "types.ts": withKind('import type { IPBlock as Spec } from "./k8s";'),
    });
    expect(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.required).toEqual(["cidr"]);
  });
});

describe("a comment", () => {
  const rules = (...list) => ({ "x-kubernetes-validations": list });

  test.for([
    [
      "Runs @daily. Ask me@example.com or see `@default`.",
      { description: "Runs @daily. Ask me@example.com or see `@default`." },
    ],
    [
      "One.\n *\n * - two\n *   three\n * @remarks Not this.\n * @see {@link Other}",
      { description: "One.\n\n- two\n  three" },
    ],
    ["Short. @minLength 1 @maxLength=2", { description: "Short.", minLength: 1, maxLength: 2 }],
    ["Old.\n * @deprecated Use b.", { description: "Old.\n\nDeprecated: Use b." }],
    ["\n * ```\n * @nonsense\n * ```\n", { description: "```\n@nonsense\n```" }],
    [
      "@version 1.2\n * @group Models\n * @category Core\n * @type {string}\n * @since 2 @readonly",
      {},
    ],
    ["@example\n * ```ts\n * run();\n * ```", {}],
    ['@example "a"', { example: "a" }],
    ["@default @daily", { default: "@daily" }],
    ['@default ""', { default: "" }],
    ["@default 1.10", { default: "1.10" }],
    ["@default 'it\"s'", { default: 'it"s' }],
    ['@default "a @minimum b\\n"', { default: "a @minimum b\n" }],
    ["@enum a;b", { enum: ["a", "b"] }],
    ['@enum ["a b", "c"]', { enum: ["a b", "c"] }],
    ["@pattern ^it's @\\w+ \"x$ @maxLength 9", { pattern: "^it's @\\w+ \"x$", maxLength: 9 }],
    ["@pattern `a @default b `", { pattern: "a @default b " }],
    ['@pattern "^\\\\d\\.$"', { pattern: "^\\d\\.$" }],
    ["@pattern /^a/i", { pattern: "(?i)^a" }],
    ["@pattern /api/", { pattern: "/api/" }],
    ["@pattern ^a*\\/b", { pattern: "^a*/b" }],
    ["\n * +kubebuilder:validation:MinLength=1\n", { minLength: 1 }],
    [
      "@rule self != 'message=\"' message=isn't allowed",
      rules({ rule: "self != 'message=\"'", message: "isn't allowed" }),
    ],
    [
      '@rule "a" == self || self == "b"\n * @message a\n *   or b',
      rules({ rule: '"a" == self || self == "b"', message: "a or b" }),
    ],
    [
      "@rule 0 < size(self)\n *   * 1",
      rules({ rule: "0 < size(self)\n  * 1", message: "failed rule: 0 < size(self) * 1" }),
    ],
    ["@rule self.matches(r'^\\d+$')", rules({ rule: "self.matches(r'^\\d+$')" })],
    [
      '@XValidation:rule="self != \\"a\\"",message="no, not a"',
      rules({ rule: 'self != "a"', message: "no, not a" }),
    ],
    [
      '@validation { rule: "self != \'\'", message: "m" }',
      rules({ rule: "self != ''", message: "m" }),
    ],
    [
      "@rule !oldSelf.hasValue() optionalOldSelf=true",
      rules({ rule: "!oldSelf.hasValue()", optionalOldSelf: true }),
    ],
  ])("%j", async ([comment, keywords]) => {
    expect(await specOf(`/** ${comment} */\ntype Spec = string;`)).toEqual({
      ...string,
      ...keywords,
    });
  });

  test("reads the same with a byte order mark, CRLF or UTF-16", async () => {
    const source = withKind(
      "/**\n * One\n * two.\n * @rule self != 'a' &&\n * self != 'b'\n * @pattern ^a$\n */\ntype Spec = string;",
    );
    const saved = `\uFEFF${source.replaceAll("\n", "\r\n")}`;
    expect(await crdsOf(saved)).toEqual(await crdsOf(source));
    expect(await crdsOf({ "types.ts": Buffer.from(saved, "utf16le") })).toEqual(
      await crdsOf(source),
    );
  });
});

describe("a kind", () => {
  test.for([
    ["Policy", "policies"],
    ["Gateway", "gateways"],
    ["Ingress", "ingresses"],
    ["Box", "boxes"],
    ["Settings", "settings"],
  ])("%s has the plural %s", async ([kind, plural]) => {
    const [crd] = await crdsOf(`/** @group a.b @version v1 */ interface ${kind} {}`);
    expect(crd.metadata.name).toBe(`${plural}.a.b`);
  });

  test("takes its names from any of its versions", async () => {
    const [crd] = await crdsOf({
      "v1.ts": "/** @group a.b @plural people @storageversion */ interface Person {}",
      "v10/types.ts":
        "/** @group a.b @scope Cluster @singular human @served false */ interface Person {}",
      "shop.test.io/v2.ts": "/** @group a.b @shortName p */ interface Person {}",
      "v2.test.ts": "/** @group a.b */ interface Ignored {",
    });
    expect(crd.spec).toMatchObject({
      scope: "Cluster",
      names: { plural: "people", singular: "human", shortNames: ["p"] },
      versions: [
        { name: "v1", storage: true, served: true },
        { name: "v2", storage: false, served: true },
        { name: "v10", storage: false, served: false },
      ],
    });
  });

  test("names its file and its sources", async () => {
    const folder = join(root, "apis/crontab");
    expect(await crdsFromTypes(folder)).toMatchObject([
      {
        fileName: "stable.example.com_crontabs.yaml",
        sources: [join(folder, "v1.ts"), join(folder, "v2.ts")],
      },
    ]);
  });
});
