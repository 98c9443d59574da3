import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { globSync } from "tinyglobby";
import { root } from "./paths.js";

/** The pages of a checkout's manual, each with its text. */
export function pagesOf(checkout: string): [page: string, text: string][] {
  return globSync(["*.md", "docs/*.md", "examples/*/README.md"], { cwd: checkout }).map((page) => [
    page,
    readFileSync(join(checkout, page), "utf8"),
  ]);
}

/**
 * Compiles the TypeScript blocks of a checkout's manual under its tsconfig.json. `folder` decides
 * which `kubeloom` they import, and `generated` stands for the reader's generated code.
 */
export function compileBlocks(checkout: string, folder: string, generated: string, options = {}) {
  let blocks = 0;
  for (const [page, text] of pagesOf(checkout)) {
    for (const { 2: code, index } of text.matchAll(/^( *)```(?:ts|typescript)\n(.*?)^\1```/gms)) {
      // A block that begins with its own path can be imported by the others of its page.
      const name =
        /^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? `line-${text.slice(0, index).split("\n").length}.ts`;
      const file = join(folder, page, name);
      const path = relative(dirname(file), generated);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(
        file,
        `${code.replace(/"(?:\.\.?\/)+(?:src\/)?generated\//g, `"${path}/`)}\nexport {};\n`,
      );
      blocks++;
    }
  }
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({
      extends: join(checkout, "tsconfig.json"),
      compilerOptions: { noUnusedLocals: false, noUnusedParameters: false, ...options },
      include: ["**/*.ts"],
      exclude: [],
    }),
  );
  const tsc = join(root, "node_modules/typescript-latest/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "-p", "."], {
    cwd: folder,
    encoding: "utf8",
  });
  return { blocks, stdout, status };
}
