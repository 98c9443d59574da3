import { expect, test } from "vitest";
import { compile, compilers } from "../generator/compiler.js";
import { workspace } from "../generator/support.js";

test.for(compilers)(
  "under %s the committed output compiles, and its misuse does not",
  { timeout: 180_000 },
  async (compiler) => {
    const space = workspace();
    space.write(
      "use.ts",
      'import "../../test/types/generated.js";\nimport "../../test/types/paths.js";\nimport "../../test/types/leniency.js";\nimport "../../generated/examples/fake.js";',
    );
    expect(await compile(space.path, compiler)).toEqual([]);
  },
);
