import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { extract } from "tar";
import { globSync } from "tinyglobby";
import ts from "typescript";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";

let tarball, folder, paths;
const npx = (...command) => run(root, ["npx", "--no", "--", ...command]);
const importAll = (specifiers) =>
  run(folder, [
    process.execPath,
    "--input-type=module",
    "-e",
    `
    for (const each of ${JSON.stringify(specifiers)}) await import(each);
    console.log("loaded")`,
  ]);

beforeAll(async () => {
  ({ tarball } = await packed());
  folder = mkdtempSync(join(tmpdir(), "kubeloom-tarball-"));
  await extract({ file: tarball, cwd: folder, strip: 1 });
  paths = globSync("**", { cwd: folder, dot: true });
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
}, 400_000);
afterAll(() => folder && rmSync(folder, { recursive: true }));

test("publint finds nothing", async () => {
  expect(await npx("publint", "--strict", tarball)).toContain("All good");
});

test("every entry point has the right types for ESM", async () => {
  const options = "--profile esm-only --no-definitely-typed --format ascii --no-color".split(" ");
  // Group-versions are all alike, and each takes time.
  const entries =
    ". controller webhook apiserver testing generator kubernetes kubernetes/fake kubernetes/apps/v1";
  const report = await npx("attw", tarball, ...options, "--entrypoints", ...entries.split(" "));
  expect(report).toContain('"kubeloom/kubernetes/apps/v1"');
});

test("`module: commonjs`, which reads no `exports`, finds the same types for every entry point", () => {
  const project = join(folder, "project");
  mkdirSync(join(project, "node_modules"), { recursive: true });
  symlinkSync(folder, join(project, "node_modules/kubeloom"));
  const { exports } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const options = { module: ts.ModuleKind.CommonJS, preserveSymlinks: true };
  for (const [entry, { default: file }] of Object.entries(exports)) {
    if (!file) continue;
    const name = join("kubeloom", entry);
    const found = ts.resolveModuleName(name, join(project, "main.ts"), options, ts.sys);
    expect(found.resolvedModule?.resolvedFileName, name).toBe(
      join(project, "node_modules/kubeloom", file.replace(/js$/, "d.ts")),
    );
  }
});

test("the tarball holds only what users need", () => {
  const texts = ["package.json", "README.md", "CHANGELOG.md", "LICENSE", "NOTICE"];
  const code = /^dist\/(runtime|generator|generated\/kubernetes)\/.*(?<!\.test)\.(c?js|d\.c?ts)$/;
  const templates = globSync("generator/scaffold/templates/**", { cwd: root, dot: true });
  const rest = paths.filter((path) => !code.test(path));
  expect(rest.sort()).toEqual([...texts, ...templates].sort());
  expect(statSync(tarball).size).toBeLessThan(1.3 * 2 ** 20);
});

// Other tests run the source through esbuild, and would miss a fault in the compiler's output.
test("every compiled module loads", async () => {
  const isProgram = (path) => /[/-]main\.js$/.test(path);
  const modules = paths.filter((path) => path.endsWith(".js") && !isProgram(path));
  expect(await importAll(modules.map((path) => `./${path}`))).toBe("loaded\n");
});

test("every built-in group-version can be imported by name", async () => {
  const indexes = globSync("kubernetes/*/*/index.ts", { cwd: join(root, "generated") });
  const names = indexes.map((path) => `kubeloom/${path.replace("/index.ts", "")}`);
  expect(names).toContain("kubeloom/kubernetes/networking.k8s.io/v1");
  expect(await importAll(names)).toBe("loaded\n");
});
