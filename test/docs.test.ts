import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { compileBlocks, pagesOf } from "./support/docs.js";
import { root, scratchFolder } from "./support/paths.js";

test("every TypeScript block in the docs compiles", () => {
  const folder = scratchFolder();
  onTestFinished(folder.remove);
  const { blocks, ...outcome } = compileBlocks(root, folder.path, join(root, "generated/examples"));
  expect(outcome).toEqual({ stdout: "", status: 0 });
  expect(blocks).toBeGreaterThan(10);
});

test("every relative link in the docs leads to a file", () => {
  const broken = pagesOf(root).flatMap(([page, text]) =>
    [...text.matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)]
      .filter(([, target]) => !existsSync(resolve(root, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
});
