import { expect, test } from "vitest";
import { compile } from "../generator/compiler.js";
import { workspace } from "../generator/support.js";

test("the client's types take what is safe, and nothing else", async () => {
  const space = workspace();
  space.write("use.ts", 'import "../../test/client/usage.js";');
  expect(await compile(space.path)).toEqual([]);
});
