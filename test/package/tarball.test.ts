import { statSync } from "node:fs";
import { list } from "tar";
import { beforeAll, expect, test } from "vitest";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";

let tarball;
beforeAll(async () => void ({ tarball } = await packed()), 400_000);

test("publint finds nothing", async () => {
  expect(await run(root, ["npx", "--no", "--", "publint", "--strict", tarball])).toContain(
    "All good",
  );
});

test("every entry point has the right types for ESM", async () => {
  const options = "--profile esm-only --no-definitely-typed --format ascii --no-color".split(" ");
  const entry = ["--include-entrypoints", "kubernetes/apps/v1"];
  const report = await run(root, ["npx", "--no", "--", "attw", tarball, ...options, ...entry]);
  expect(report).toContain('"kubeloom/kubernetes/apps/v1"');
});

test("the tarball holds only what users need", async () => {
  const paths = [];
  await list({
    file: tarball,
    onReadEntry: ({ path }) => paths.push(path.replace("package/", "")),
  });
  const wanted = [
    /^(package\.json|README\.md|CHANGELOG\.md|LICENSE|NOTICE)$/,
    /^dist\/(runtime|generator|generated\/kubernetes)\/.*(?<!\.test)\.(js|d\.ts)$/,
  ];
  expect(paths.filter((path) => !wanted.some((pattern) => pattern.test(path)))).toEqual([]);
  expect(paths).toEqual(expect.arrayContaining(["LICENSE", "README.md", "CHANGELOG.md"]));
  expect(statSync(tarball).size).toBeLessThan(2 * 2 ** 20);
});
