// The layers of docs/architecture.md are held by the linter alone, so its config is tested.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { root } from "./support/paths.js";

const refused = [
  ["runtime/util/a.ts", "../meta/json.js"],
  ["runtime/client/a.ts", "../cache/informer.js"],
  ["runtime/client/b.ts", "../../runtime/controller/index.js"],
  ["runtime/client/c.ts", "kubeloom"],
  ["runtime/client/d.ts", "../index.js"],
  ["runtime/cache/a.ts", "kubeloom/controller"],
  ["runtime/serving/a.ts", "../controller/runnable.js"],
  ["runtime/controller/deep/a.ts", "../../testing/index.js"],
  ["runtime/controller/deep/b.ts", "../../index.js"],
  ["runtime/testing/a.ts", "../../generator/index.js"],
  ["runtime/testing/b.ts", "kubeloom/kubernetes"],
  ["runtime/index.ts", "./controller/index.js"],
  ["generator/a.ts", "../generated/kubernetes/index.js"],
  ["generator/b.ts", "kubeloom/kubernetes"],
  ["generator/markers/a.ts", "../../runtime/testing/index.js"],
  ["generator/cli/a.ts", "kubeloom/testing"],
  ["generator/olm/a.ts", "../local/operator.js"],
  ["generator/cli/dev.ts", "../../examples/mapping/main.js"],
  ["generated/examples/a.ts", "../../generator/index.js"],
  ["generated/examples/b.ts", "kubeloom/generator"],
  ["generated/kubernetes/a.ts", "../examples/index.js"],
  ["examples/one/a.ts", "../../runtime/index.js"],
  ["examples/one/b.ts", "kubeloom/generator"],
  ["examples/one/c.ts", "kubeloom/testing"],
];
const allowed = [
  ["runtime/cache/ok.ts", "../client/connection.js"],
  ["runtime/controller/ok.ts", "../serving/gate.js"],
  ["generator/ok.ts", "../runtime/meta/names.js"],
  ["generator/cli/control-plane.ts", "../../runtime/testing/index.js"],
  ["generator/score/ok.ts", "../../runtime/testing/index.js"],
  ["generated/examples/fake.ts", "kubeloom/testing"],
  ["examples/one/ok.ts", "../../generated/examples/index.js"],
  ["examples/one/ok.test.ts", "kubeloom/testing"],
];
const circled = ["runtime/meta", "generator", "generated", "examples/one"];

/** A value, a type and a dynamic import, on a line each. */
const importsOf = (path) =>
  `export { a } from "${path}";\nimport type { B } from "${path}";\nexport const c = (): Promise<B> => import("${path}");\n`;

let diagnostics;
const linesOf = (file, rule) =>
  diagnostics
    .filter(({ filename, code }) => filename === file && code.includes(rule))
    .map(({ labels }) => labels[0].span.line)
    .sort();

beforeAll(() => {
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-lint-"));
  const write = (file, text) => {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), text);
  };
  const config = JSON.parse(readFileSync(join(root, ".oxlintrc.json"), "utf8"));
  write(".oxlintrc.json", JSON.stringify({ ...config, options: { typeAware: false } }));
  for (const [file, path] of [...refused, ...allowed]) write(file, importsOf(path));
  for (const place of circled) {
    for (const [own, other] of ["xy", "yx"]) {
      write(
        `${place}/value-${own}.ts`,
        `import { ${other} } from "./value-${other}.js";\nexport const ${own} = () => ${other};`,
      );
      write(
        `${place}/type-${own}.ts`,
        `import type { ${other} } from "./type-${other}.js";\nexport type ${own} = { a: ${other} };`,
      );
    }
  }
  const oxlint = join(root, "node_modules/.bin/oxlint");
  const { stdout } = spawnSync(oxlint, ["--format=json"], { cwd: folder, encoding: "utf8" });
  rmSync(folder, { recursive: true });
  ({ diagnostics } = JSON.parse(stdout));
});

test.for(refused)("%s may not import %s", ([file]) => {
  expect(linesOf(file, "no-restricted-imports")).toEqual([1, 2, 3]);
});

test.for(allowed)("%s may import %s", ([file]) => {
  expect(linesOf(file, "no-restricted-imports")).toEqual([]);
});

test.for(circled)("%s may hold no circle, even of types", (place) => {
  expect(linesOf(`${place}/value-x.ts`, "no-cycle")).toEqual([1]);
  expect(linesOf(`${place}/type-x.ts`, "no-cycle")).toEqual([1]);
});
