import { join } from "node:path";
import { FakeServer } from "kubeloom/testing";
import { expect, test } from "vitest";
import { emit } from "../../generator/emit/index.js";
import { modulesOf } from "../../generator/model.js";
import { readSources } from "../../generator/sources/index.js";
import { specOf } from "../markers/support.js";
import { crd, object, workspace } from "./support.js";

const BIG = 2n ** 53n + 1n;

test("markers keep every digit of a default or an enum", async () => {
  const { properties } = await specOf(`interface Spec {
    /** @integer @default ${BIG} */ size: number;
    /** @integer @enum 1, -${BIG} */ choice: number;
    /** @default { limit: ${BIG} } */ nested: { /** @integer */ limit: number };
  }`);
  expect(properties).toMatchObject({
    size: { default: BIG },
    choice: { enum: [1, -BIG] },
    nested: { default: { limit: BIG } },
  });
});

test("the types and the fake keep every digit of a schema's default or enum", async () => {
  const space = workspace();
  space.write("crds.json", crd("Thing"));
  const { api } = await readSources({ crds: "crds.json" }, space.path, () => {});
  api.resources[0].schema.properties.spec = object({
    size: { type: "integer", default: BIG },
    choice: { type: "integer", enum: [1, BIG] },
    capped: { type: "integer", maximum: 2 ** 53 },
  });
  const modules = modulesOf(api.resources);
  const options = { ...api, modules, kept: [], aliases: {}, importExtension: "js" };
  for (const [file, source] of emit(options).sources) space.write(`out/${file}`, source);

  const types = space.read("out/example.com/v1/types.ts");
  for (const part of [`@default ${BIG}`, `@enum [1,${BIG}]`, "choice?: number;"])
    expect(types).toContain(part);
  const { schemas } = await import(join(space.path, "out/fake.ts"));
  const { things } = await import(join(space.path, "out/example.com/v1/index.ts"));
  const client = new FakeServer({ schemas: [schemas] }).connect().client(things, "default");
  const create = (spec) => client.create({ metadata: { generateName: "a" }, spec });
  expect((await create({ choice: BIG })).spec).toEqual({ choice: BIG, size: BIG });
  for (const spec of [{ choice: BIG - 1n }, { capped: BIG }, { size: 2n ** 63n }])
    await expect(create(spec)).rejects.toMatchObject({ reason: "Invalid" });
});
