import { InputError } from "kubeloom/generator";
import { expect, test } from "vitest";
import { crdsFromTypes } from "../../generator/markers/index.js";
import { crdsOf, withKind } from "./support.js";

async function expectRefusal(files, place, words) {
  const error = await crdsOf(files).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(`${place}: `);
  expect(error.message).toMatch(words);
}

test.for([
  ["/** @minimun 1 */ a: number", "@minimun is not a marker; did you mean @minimum?"],
  ["/** How many. @maxlength 1 */ a: string", "did you mean @maxLength?"],
  ["/** @pattern ^a$ @maxLenght 1 */ a: string", "did you mean @maxLength?"],
  ["/** @kubebuilder:validation:Minimun=1 */ a: number", "did you mean @minimum?"],
  ["/** +maxLenght=1 */ a: string", "did you mean @maxLength?"],
  ['/** @x-kubernetes-validations [{"rule":"true"}] */ a: string', "use one @rule for each"],
  ["/** @min 1 */ a: number", "use @minimum, @minLength or @minItems"],
  ["/** @frobnicate */ a: number", "put it in backticks"],
  ["/** @minimum 1 @minimum 2 */ a: number", "given twice"],
  ["/** @scope Cluster */ a: number", "move it to the comment of the kind"],
  ["/* @minimum 1 */ a: number", "write /** ... */"],
  ["// +kubebuilder:validation:Minimum=1\na: number", "write /** ... */"],
  ["a: number; /** @minimum 1 */\nb: number", "marks nothing here"],
  ["a: number; /** @minimum 1 */", "marks nothing here"],
  ["a: Array</** @minimum 1 */ number>", "marks nothing here"],
  ["/** @minimum one */ a: number", 'takes a number, not "one"'],
  ["/** @minimum 1\n * How many. */ a: number", "put the description before the markers"],
  ["/** @minItems -1 */ a: number[]", "a whole number from 0 up"],
  ["/** @minimum 1 */ a: string", "is for number fields, but Thing.spec.a is of type string"],
  ["/** @pattern a */ a: string[]", "write @items:pattern"],
  ["/** @items:pattern a */ a: string", "items of an array"],
  ["/** @minimum 2 @maximum 1 */ a: number", "no value between 2 and 1"],
  ["/** @exclusiveMinimum */ a: number", "has no bound"],
  ["/** @integer @minimum 0.5 */ a: number", "is no integer"],
  ["/** @format int32 @maximum 4294967295 */ a: number", "is no int32"],
  ["/** @type string */ a: number", "disagrees with the field's type"],
  ["/** @format emial */ a: string", "did you mean email?"],
  ["/** @pattern ^(?!a) */ a: string", "use RE2 syntax"],
  ["/** @minimum 1 @default 0 */ a: number", "greater than or equal to 1"],
  ["/** @default many */ a: number", "write the value as JSON"],
  ['/** @default "c" */ a: "a" | "b"', "Unsupported value"],
  ["/** @default { c: 1 } */ a: { b?: number }", "value.c: no such field"],
  ["/** @default {} */ a: { b: number }", "value.b: Required"],
  ["/** @listType map */ a: { b: string }[]", "add @listMapKey"],
  ["/** @listType mop */ a: string[]", "did you mean map?"],
  ["/** @listMapKey nmae */ a: { name: string }[]", "did you mean name?"],
  ["/** @listMapKey b */ a: { b?: string }[]", "make the field required"],
  ["/** @listMapKey b */ a: { b: string[] }[]", "choose another key"],
  ["/** @listType set */ a: (string | null)[]", "remove null"],
  ["/** @rule self === 1 */ a: number", "compare with == and !="],
  ["/** @rule self > 1\n * Must be large. */ a: number", "put any description before"],
  ["/** @rule size(self > 1 */ a: string", "unmatched ("],
  ["/** @rule self.length > 1 */ a: string", "use size()"],
  ["/** @rule has(self.b.nmae) */ a: { b: { name: string } }", "did you mean name?"],
  ["/** @rule self.all(p, p.?nmae.hasValue()) */ a: { name: string }[]", "did you mean name?"],
  [
    "/** @rule self > 'a' */ a: number",
    "no matching overload for '_>_' applied to '(double, string)'",
  ],
  ["/** @rule self.toLowerCase() == self */ a: string", "undeclared reference to 'toLowerCase'"],
  ["/** @rule self.matches('(?=a)') */ a: string", "invalid matches argument"],
  ["/** @rule size(self) */ a: string", "must evaluate to a bool"],
  ['/** @rule self > 1 messageExpression="self" */ a: number', "must evaluate to a string"],
  ["/** @rule self > 1 mesage=a */ a: number", "did you mean message?"],
  ["/** @rule self.b > 1 fieldPath=.c */ a: { b: number }", "c, which is no field"],
  ["/** @rule self > 1 */ a: unknown", "needs a type"],
  ["/** @message a */ a: number", "directly after its @rule"],
  ["a: { /** @immutable */ b: string }[]", "give the list @listType map"],
  ["/** @exactlyOneOf url, ulr */ a: { url?: string }", "did you mean url?"],
  ["a: Date", "use string with @format date-time"],
  ["a: bigint", "use number with @format int64"],
  ["a: Map<string, string>", "use Record<string, T>"],
  ["a: Set<string>", "@listType set"],
  ["a: () => void", "data only"],
  ["a(): void", "data only"],
  ["a: [string, number]", "use an object with named fields"],
  ["a: string | boolean", "Thing.spec.a is a union of boolean and string"],
  ["a: { b: 1 } | { c: 1 }", "@exactlyOneOf"],
  ['a: { t: "x"; b: 1 } | { t: "x" | "y"; c: 1 }', "no field tells apart"],
  [
    'a: { t: "x"; b: string } | { t: "y"; b: number }',
    /a.b has different types.* t is "x" and when t is "y"/,
  ],
  [
    'a: { t: "x"; /** @maxLength 1 */ b: string } | { t: "y"; b: string }',
    "different types or markers",
  ],
  [
    'a: { t: "x"; /** @default 1 */ b?: number } | { t: "y" }',
    "also fill in for the members without",
  ],
  [
    'a: { /** @default x */ t?: "x" } | { /** @default y */ t?: "y" }',
    "@default in several members",
  ],
  ['a: { t: "x"; [key: string]: unknown } | { t: "y" }', "different markers or index signatures"],
  ['a: { t?: "x"; /** @immutable */ b?: string } | { t: "y" }', "needs t to tell when it applies"],
  ["a: string | string[]", "union of array and string"],
  ["a: Record<number, string>", "plain string keys"],
  ["a: { b: string; [key: string]: string }", "move the index signature"],
  ["a: null", "can hold no value"],
  ["a?: Spec[]", /Thing.spec.a\S* is recursive.*@schemaless/],
  ['a: Spec["a"]', "defined by itself"],
  ["a: Spce", "did you mean Spec?"],
  ["a: Pick<{ name: 1 }, 'nmae'>", "did you mean name?"],
  ["a: string;; b: }", "not valid TypeScript"],
])("refuses the field %j", ([field, words]) =>
  expectRefusal(withKind(`interface Spec {\n${field}\n}`), "types.ts:2", words),
);

test.for([
  [
    'import type { PodSepc } from "kubeloom/kubernetes/core/v1"',
    "PodSepc",
    "did you mean PodSpec?",
  ],
  ['import type { A } from "./missing.js"', "A", 'cannot find "./missing.js"'],
  [
    'import type { V1Pod } from "@kubernetes/client-node"',
    "V1Pod",
    "kubeloom/kubernetes/GROUP/VERSION",
  ],
  ["class A {}", "A", "declare it as an interface"],
  ["interface A<T> { a: T }", "A", "needs a type for T"],
  ["/** @pattern a */ type A = string", 'A | "*"', "only some members"],
  ["", "Spec | string", "defined by itself"],
])("refuses %j with %s", ([declaration, type, words]) =>
  expectRefusal(withKind(`${declaration}\ntype Spec = ${type};`), "types.ts:2", words),
);

test.for([
  ["@shortNmae a", "did you mean @shortName?"],
  ["@shortName A_b", "lower-case letters"],
  ["@scope Global", "use one of Namespaced, Cluster"],
  ["@subresource status", "needs a field named status"],
  ["@subresource scale", "replicas, which is no field"],
  ["@subresource scale specpath=.spec.name", "needs a field of type integer"],
  ["@subresource scale specpath=.status.a", "below .spec"],
  ["@printcolumn name=A", "needs a name and a path"],
  ["@printcolumn A .spec.nmae", "did you mean name?"],
  ["@printcolumn A integer .spec.name", "leave the type out"],
  ["@selectablefield .spec.size", "mark it @integer"],
  ["@selectablefield .metadata.name", "cannot name metadata"],
  ["@rule self.metadata.labels.size() > 0", "use one of name, generateName"],
  ['@metadata labels="team=a b"', "a valid label"],
  ["@minProperties 1", "cannot mark a whole kind"],
  [`@deprecated ${"a".repeat(257)}`, "shorten it"],
])("refuses a kind with %s", ([markers, words]) =>
  expectRefusal(
    withKind("interface Spec { name: string; size: number }", markers),
    "types.ts:2",
    words,
  ),
);

test.for([
  ["/** @version v1 */ interface A {}", "add @group"],
  ["/** @group a.b */ interface A {}", "add @version"],
  ["/** @group a @version v1 */ interface A {}", "needs a dot"],
  ["/** @group a.k8s.io @version v1 */ interface A {}", "api-approved.kubernetes.io"],
  ['/** @group a.b @version v1 */ interface A { apiVersion: "a.b/v2" }', "v1 disagrees with v2"],
  ["/** @group a.b @version v1 */ class A {}", "above an interface"],
  [
    "/** @group a.b @version v1 */ interface A { metadata: { /** @maxLength 1 */ namespace: string } }",
    "metadata.namespace",
  ],
  ["/** @group a.b @version v1 */ interface A { metadata: { owner: string } }", "metadata.owner"],
])("refuses %s", ([source, words]) => expectRefusal(`\n${source}`, "types.ts:2", words));

test.for([
  ["", "@version v1", "b.ts", /also declared at \S*a.ts:1/],
  ["", "@version v2", "a.ts", "@storageversion"],
  ["@storageversion", "@version v2 @storageversion", "b.ts", "keep one"],
  [
    "@storageversion @scope Cluster",
    "@version v2 @scope Namespaced",
    "b.ts",
    "disagrees with the scope",
  ],
  ["@shortName x", "@version v1 @kind B @shortName x", "b.ts", "both have the name x"],
  [
    "@storageversion @selectablefield .a",
    "@version v2 @selectablefield .a @title B",
    "b.ts",
    "add a second",
  ],
])("refuses %j beside %j", ([first, second, file, words]) => {
  const kind = (markers) => `/** @group a.b ${markers} */ interface A { a: string }`;
  return expectRefusal(
    { "a.ts": kind(`@version v1 ${first}`), "b.ts": kind(second) },
    `${file}:1`,
    words,
  );
});

test("refuses types that multiply past what a CRD holds", async () => {
  const levels = Array.from({ length: 40 }, (_, i) => `interface L${i + 1} { a: L${i}; b: L${i} }`);
  const source = withKind(`type L0 = string; type Spec = L40; ${levels.join(" ")}`);
  await expectRefusal(source, "types.ts:1", "too many for a CRD");
});

test("says when there is no folder or no kind", async () => {
  await expect(crdsFromTypes("no-such-folder")).rejects.toThrow("no such file or folder");
  await expect(crdsOf("export interface A {}")).rejects.toThrow("no type is marked as a kind");
});
