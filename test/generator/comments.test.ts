import ts from "typescript";
import { expect, test } from "vitest";
import { crd, object, workspace } from "./support.js";

test("comments give descriptions, defaults, formats and limits", async () => {
  const space = workspace();
  const size = {
    type: "integer",
    description: "How many.",
    default: 0,
    minimum: 0,
    maximum: 9,
    exclusiveMaximum: true,
  };
  const hosts = {
    type: "array",
    maxItems: 3,
    items: { type: "string", format: "hostname", description: "A host." },
  };
  const old = {
    type: "string",
    description: "Deprecated: use size.",
    "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "is immutable" }],
  };
  await space.generate(crd("Pool", object({ size, hosts, old })));
  expect(space.read("out/example.com/v1/types.ts").split("export type PoolSpec = ")[1]).toBe(`{
  /**
   * A host.
   * @maxItems 3
   * @items.format hostname
   */
  hosts?: string[];
  /**
   * Deprecated: use size.
   * @rule is immutable
   * @deprecated
   */
  old?: string;
  /**
   * How many.
   * @default 0
   * @format integer
   * @minimum 0
   * @exclusiveMaximum 9
   */
  size?: number;
};

// The same types as they are read, with what the server fills in.
export type StoredPool = Settable<
  Pool,
  {
    metadata: Pool["metadata"] & { generation: number };
  },
  {
    get spec(): StoredPoolSpec;
    set spec(value: PoolSpec | undefined);
  }
>;
export type StoredPoolSpec = Filled<
  PoolSpec,
  {
    get size(): number;
    set size(value: number | undefined);
  }
>;
`);
});

test("unserved versions get only types, and deprecated ones are marked", async () => {
  const space = workspace();
  const pool = crd("Pool");
  const [v1] = pool.spec.versions;
  pool.spec.versions.push(
    { ...v1, name: "v1beta1", deprecated: true, deprecationWarning: "Use */ v1." },
    { ...v1, name: "v1alpha1", served: false },
  );
  expect((await space.generate(pool)).groupVersions).toEqual([
    "example.com/v1",
    "example.com/v1beta1",
  ]);
  expect(space.read("out/example.com/v1/index.ts")).toContain(
    "versions: { v1beta1: exampleV1beta1.Pool; v1alpha1: exampleV1alpha1.Pool }",
  );
  expect(space.read("out/example.com/v1alpha1/types.ts")).toContain("export type Pool = {");
  expect(space.read("out/example.com/v1alpha1/index.ts")).not.toContain("export const");
  expect(space.read("out/index.ts") + space.read("out/fake.ts")).not.toContain("v1alpha1");
  const marks = (file) =>
    space.read(`out/example.com/${file}`).match(/@deprecated Use \*\\\/ v1/g)?.length;
  // The type; then the descriptor and both accessors.
  expect(["v1beta1/types.ts", "v1beta1/index.ts", "v1/types.ts", "v1/index.ts"].map(marks)).toEqual(
    [1, 3, undefined, undefined],
  );
});

test("text from a CRD is never code, a tag or a directive", async () => {
  const space = workspace();
  const words =
    "*/ export const leak = `${1}`; /*\n@deprecated\u2028@ts-ignore\r@internal \u202e\u0000";
  await space.generate(
    crd(
      "Pool",
      object({
        a: { type: "string", description: words, default: words, pattern: words, format: words },
      }),
    ),
  );
  const source = space.read("out/example.com/v1/types.ts");
  const file = ts.createSourceFile("types.ts", source, ts.ScriptTarget.Latest, true);
  expect(file.statements.map(({ name }) => name?.text)).toEqual([
    undefined,
    "Pool",
    "PoolSpec",
    "StoredPool",
    "StoredPoolSpec",
  ]);
  expect(
    ts.getJSDocTags(file.statements[2].type.members[0]).map(({ tagName }) => tagName.text),
  ).toEqual(["default", "format", "pattern"]);
  expect(source).not.toMatch(/@internal|[^\P{C}\n]/u);

  const { schemas } = await import(`${space.path}/out/fake.ts`);
  expect(schemas.resources[0].schema.properties.spec.properties.a).toEqual({
    type: "string",
    description: words,
    default: words,
    pattern: words,
    format: words,
  });
});
