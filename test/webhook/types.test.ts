import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { compile, compilers } from "../generator/compiler.js";
import { scratchFolder } from "../support/paths.js";

test.for(compilers)(
  "under %s a missing version, and other misuse, does not compile",
  async (compiler) => {
    const { path, remove } = scratchFolder();
    onTestFinished(remove);
    writeFileSync(join(path, "use.ts"), 'import "../../test/webhook/fixtures/types.js";');
    expect(await compile(path, compiler)).toEqual([]);
  },
);
