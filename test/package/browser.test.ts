import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { extract } from "tar";
import { afterAll, beforeAll, expect, test } from "vitest";
import { generate } from "../../generator/index.js";
import { compilers } from "../generator/compiler.js";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";

const folder = fs.mkdtempSync(join(tmpdir(), "kubeloom-browser-"));
afterAll(() => fs.rmSync(folder, { recursive: true }));

const page = `
  import type { Deployment } from "kubeloom/kubernetes/apps/v1";
  import { type PortRule, ports } from "./generated/GROUP/index.js";
  export const timer: number = setTimeout(() => {});
  export const show = (rule: PortRule, { spec }: Deployment) =>
    (document.title = [ports.kind, rule.metadata.name, spec?.replicas].join());
  // @ts-expect-error
  export const wrong: PortRule["metadata"] = { name: 1 };
  // @ts-expect-error
  process;
  // @ts-expect-error
  Buffer;`;

const server = `
  import { CoreV1Client } from "kubeloom/kubernetes/core/v1";
  declare const core: CoreV1Client;
  const logs = await core.pods("default").logs("web");
  logs.pipe(process.stdout);
  // @ts-expect-error
  logs.noSuchMethod();`;

/** A project with the package, generated code, and these other packages of the checkout's. */
async function project(name, packages, source, compilerOptions) {
  const path = join(folder, name);
  fs.cpSync(join(folder, "package"), join(path, "node_modules/kubeloom"), { recursive: true });
  fs.mkdirSync(join(path, "node_modules/@types"));
  // The one dependency that the package's declarations name.
  for (const each of ["prom-client", ...packages])
    fs.symlinkSync(join(root, "node_modules", each), join(path, "node_modules", each));
  const crds = join(import.meta.dirname, "fixtures/apis");
  const { groupVersions } = await generate({ crds, out: join(path, "generated") });
  fs.writeFileSync(join(path, "main.ts"), source.replace("GROUP", groupVersions[0]));
  fs.writeFileSync(join(path, "package.json"), '{ "type": "module" }');
  const shared = { module: "nodenext", strict: true, skipLibCheck: false, noEmit: true };
  fs.writeFileSync(
    join(path, "tsconfig.json"),
    JSON.stringify({ compilerOptions: { ...shared, target: "es2022", ...compilerOptions } }),
  );
  return (compiler) =>
    run(path, [process.execPath, join(root, "node_modules", compiler, "bin/tsc"), "-p", "."]);
}

beforeAll(async () => extract({ file: (await packed()).tarball, cwd: folder }), 400_000);

test("Node's types are no dependency", () => {
  const { dependencies } = JSON.parse(fs.readFileSync(join(folder, "package/package.json")));
  expect(Object.keys(dependencies).filter((name) => name.startsWith("@types/"))).toEqual([]);
});

test.for([
  ["without", []],
  ["with", ["@types/node"]],
])(
  "a browser project %s Node's types installed gets none of its globals",
  async ([name, packages]) => {
    const compile = await project(name, packages, page, { lib: ["es2022", "dom"], types: [] });
    for (const compiler of compilers) expect(await compile(compiler)).toBe("");
  },
);

test("a project that chooses Node's types gets its streams", async () => {
  const options = { lib: ["es2022"], types: ["node"] };
  const compile = await project("node", ["@types/node"], server, options);
  expect(await compile("typescript-latest")).toBe("");
});
