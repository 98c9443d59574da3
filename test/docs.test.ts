import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { expect, onTestFinished, test } from "vitest";
import { root, scratchFolder } from "./support/paths.js";

const pages = globSync(["*.md", "docs/*.md", "examples/*/README.md"], { cwd: root });
const read = (page) => readFileSync(join(root, page), "utf8");

test("every TypeScript block in the docs compiles", () => {
  const folder = scratchFolder();
  onTestFinished(folder.remove);
  let blocks = 0;
  for (const page of pages) {
    const text = read(page);
    for (const { 2: code, index } of text.matchAll(/^( *)```(?:ts|typescript)\n(.*?)^\1```/gms)) {
      // A block that begins with its own path can be imported by the others of its page.
      const name =
        /^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? `line-${text.slice(0, index).split("\n").length}.ts`;
      const file = join(folder.path, page, name);
      const generated = relative(dirname(file), join(root, "generated/examples"));
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(
        file,
        `${code.replace(/"(?:\.\.?\/)+(?:src\/)?generated\//g, `"${generated}/`)}\nexport {};\n`,
      );
      blocks++;
    }
  }
  const compilerOptions = { noUnusedLocals: false, noUnusedParameters: false };
  writeFileSync(
    join(folder.path, "tsconfig.json"),
    JSON.stringify({
      extends: join(root, "tsconfig.json"),
      compilerOptions,
      include: ["**/*.ts"],
      exclude: [],
    }),
  );
  const tsc = join(root, "node_modules/typescript-latest/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "-p", "."], {
    cwd: folder.path,
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
  expect(blocks).toBeGreaterThan(10);
});

test("every relative link in the docs leads to a file", () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)]
      .filter(([, target]) => !existsSync(resolve(root, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
});
