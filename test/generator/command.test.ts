import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { expect, test, vi } from "vitest";
import { loadPlan } from "../../generator/cli/load-config.js";
import { command, crd, fixtures, workspace } from "./support.js";

const kubeloom = command();
const [apple, pear] = [crd("Apple"), crd("Pear", {}, { group: "fruit.example.org" })];

test("it has help and a version", async () => {
  const { path } = workspace();
  expect((await kubeloom(["--version"], path).done).stdout).toMatch(/^\d+\.\d+\.\d+/);
  expect((await kubeloom(["generate", "--help"], path).done).stdout).toContain(
    "--crds <source...>",
  );
});

test("it reads standard input, says one line, and --check lists what is stale", async () => {
  const { path } = workspace();
  const generate = (input, ...flags) =>
    kubeloom(["generate", "--crds", "-", "--out", "out", ...flags], path, dump(input)).done;
  expect(await generate(apple)).toEqual({
    code: 0,
    stdout: expect.stringMatching(
      /^Generated 1 kind in 1 group-version into out: 5 files written, 0 unchanged, 0 removed \([\d.]+ s\)\n$/,
    ),
    stderr: "",
  });
  const [fresh, stale] = await Promise.all([generate(apple, "--check"), generate(pear, "--check")]);
  expect(fresh).toMatchObject({ code: 0, stdout: "out is up to date (5 files)\n" });
  expect(stale.code).toBe(1);
  expect(stale.stderr).toContain("stale: out/fruit.example.org/v1/types.ts\n");
  expect(stale.stderr).toContain("stale: out/example.com/v1/types.ts (no longer generated)\n");
});

test.for([
  [[], /^error: there is no kubeloom.config.ts here.*\n$/],
  [["--crds", "-", "--out", "out"], /^error: no CRD found in standard input.*\n$/],
  [["--crds", "-"], /^error: out is missing.*\n$/],
  [["--crds", "-", "--out", "out", "--watch"], /cannot read standard input twice/],
])("a failure is one line and exits 1: %j", async ([flags, message]) => {
  const { code, stderr } = await kubeloom(["generate", ...flags], workspace().path).done;
  expect(stderr).toMatch(message);
  expect(code).toBe(1);
});

test("a config's paths start from its own folder, and flags from the working one", async () => {
  const space = workspace();
  space.write("app (2)/crds/all.json", [apple, pear]);
  space.write(
    "app (2)/kubeloom.config.ts",
    `import { type Config, defineConfig } from "kubeloom/generator";
    const config: Config = { crds: "crds", out: "out", aliases: { "example.com": "mine" } };
    export default defineConfig(config);`,
  );
  expect(
    (await kubeloom(["generate", "--crds", "crds/*.json"], join(space.path, "app (2)")).done).code,
  ).toBe(0);
  expect(space.read("app (2)/out/index.ts")).toContain("readonly mineV1: MineV1Client");
  await kubeloom(
    ["generate", "--config", "app (2)/kubeloom.config.ts", "--out", "other"],
    space.path,
  ).done;
  expect(space.files("other")).toEqual(space.files("app (2)/out"));

  space.write("kubeloom.config.json", { crds: "app (2)/crds", output: "out" });
  expect((await kubeloom(["generate"], space.path).done).stderr).toMatch(
    /^error: kubeloom.config.json: out/,
  );
});

test("a config of format 1 is read whole", async () => {
  const space = workspace();
  cpSync(join(fixtures, "config-1"), space.path, { recursive: true });
  const { configs } = await loadPlan({}, join(space.path, "kubeloom.config.ts"));
  expect(configs[1]).toEqual({
    openapi: "openapi/*.json",
    cluster: true,
    kubeconfig: "kubeconfig.yaml",
    context: "staging",
    groups: "apps",
    out: "src/cluster",
  });

  space.write("crds/all.json", [apple, pear]);
  space.write(
    "apis/v1.ts",
    "/** @group plum.org */\nexport interface Plum { spec: { a: string } }",
  );
  expect((await space.run(configs[0])).groupVersions).toEqual(["example.com/v1", "plum.org/v1"]);
  expect(space.read("src/generated/index.ts")).toMatch(
    /MineV1Client.* "\.\/example.com\/v1\/index.ts"/,
  );
  expect(Object.keys(space.files("config/crds"))).toEqual(["plum.org_plums.yaml"]);
});

test("--watch follows files and the config, and outlives errors", async () => {
  const space = workspace();
  const configure = (out) =>
    space.write(
      "kubeloom.config.mjs",
      `export default [{ crds: "crds/**/*.yaml", out: "${out}" }];`,
    );
  configure("crds/out");
  space.write("crds/apple.yaml", dump(apple));
  const run = kubeloom(["generate", "--watch"], space.path);
  const says = (stream, text) =>
    vi.waitFor(() => expect(run[stream]).toContain(text), { timeout: 30_000 });
  await says("stdout", "Generated 1 kind ");

  space.write("crds/new/pear.yaml", "a: [");
  await says("stderr", "pear.yaml:1: not valid YAML");
  space.write("crds/new/pear.yaml", dump(pear));
  await says("stdout", "Generated 2 kinds ");
  rmSync(join(space.path, "crds/apple.yaml"));
  await says("stdout", "3 removed");
  configure("moved");
  await says("stdout", "into moved");

  run.child.kill("SIGTERM");
  expect((await run.done).code).toBe(0);
});
