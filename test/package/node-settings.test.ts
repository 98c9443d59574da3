import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { shippedSettings } from "../support/node-settings.js";
import { root } from "../support/paths.js";

const read = (path) => readFileSync(join(root, path), "utf8");
const { flags, env } = shippedSettings();

test.for(globSync("examples/*/Dockerfile", { cwd: root }))(
  "%s starts Node as the scaffold does",
  (dockerfile) => expect(shippedSettings(dockerfile)).toEqual({ flags, env }),
);

test("the start script and the manual have the image's flags", () => {
  const { scripts } = JSON.parse(read("generator/scaffold/templates/project/package.json"));
  expect(scripts.start).toBe(`node ${flags.join(" ")} dist/main.mjs`);
  expect(read("docs/deploying.md")).toContain(`node ${flags.join(" ")} `);
});

test("no manifest replaces the image's command, which would lose them", () => {
  const patterns = [
    "examples/*/manifests/*.yaml",
    "generator/scaffold/templates/**/deployment.yaml",
  ];
  const manifests = globSync(patterns, { cwd: root });
  expect(manifests.length).toBeGreaterThan(5);
  expect(manifests.filter((path) => /^ +command:/m.test(read(path)))).toEqual([]);
});

test("Node takes them without a warning, and leaves as much room for lasting objects", () => {
  const limitWith = (flags) => {
    const args = [...flags, "-p", "v8.getHeapStatistics().heap_size_limit"];
    const { stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
    expect(stderr).toBe("");
    return Number(stdout);
  };
  // The limit includes the young generation, which is least at 1.
  expect(limitWith(flags)).toBeGreaterThanOrEqual(limitWith(["--max-semi-space-size=1"]));
});
