// hack/check-released runs this, with the released commit in KUBELOOM_RELEASED.
import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { globSync } from "tinyglobby";
import { beforeAll, describe, expect, test } from "vitest";
import { temporaryFolder } from "../scaffold/support.js";
import { compileBlocks } from "../support/docs.js";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";

const commit = process.env.KUBELOOM_RELEASED;

describe.runIf(commit)("what was written for the released version", () => {
  // A skipped suite's body runs, and its hooks do not.
  const folder = commit ? temporaryFolder() : "";
  const [released, project] = [join(folder, "released"), join(folder, "shop")];
  const sh = (line, cwd = project) => run(cwd, line.split(" "), { NO_COLOR: "1" });

  beforeAll(async () => {
    const file = join(folder, "released.tar");
    await run(root, ["git", "archive", "--output", file, commit]);
    mkdirSync(released);
    await extract({ file, cwd: released });
    const [{ tarball }] = await Promise.all([packed(), sh("npm ci", released)]);

    const old = (cwd, line, ...more) =>
      run(cwd, [join(released, "dist/generator/cli/main.js"), ...line.split(" "), ...more]);
    await old(
      folder,
      "init shop --group shop.example.com --version v1 --kind Order --helm --kubeloom",
      tarball,
    );
    await old(project, "add api --kind Order --version v2");
    await old(project, "add webhook --kind Order --defaulting --validation --conversion");
    await sh("npm install");
  }, 400_000);

  test("a scaffolded project compiles with the code that was generated then", async () => {
    expect(await sh("npx --no -- tsc")).toBe("");
  });

  test("it generates again, passes its tests and its type check, and builds", async () => {
    expect(await sh("npm test")).toMatch(/Tests {2}7 passed \(7\)/);
    await sh("npm run build");
  }, 400_000);

  test("its chart still renders, and add helm writes today's in its place", async () => {
    const render = (flags = "") => sh(`helm template chart --namespace shop-system${flags}`);
    const kinds = async () => (await render()).match(/^kind: .*/gm).sort();
    const before = await kinds();
    expect(before).toContain("kind: CustomResourceDefinition");
    expect(globSync("chart/crds/*", { cwd: project })).toEqual([]);

    rmSync(join(project, "chart"), { recursive: true });
    await sh("npx --no -- kubeloom add helm");
    expect(await sh("helm lint --strict chart")).toContain("0 chart(s) failed");
    expect(await kinds()).toEqual(before);
    // Its main.ts keeps no certificate.
    await expect(render(" --set certManager=false")).rejects.toThrow("needs `serving`");
  }, 400_000);

  test("the code blocks of the manual compile", () => {
    const [manual, generated] = [join(project, "manual"), join(project, "manual/generated")];
    cpSync(join(released, "generated/examples"), generated, { recursive: true });
    const options = { customConditions: [], rootDir: "." };
    const { blocks, ...outcome } = compileBlocks(released, manual, generated, options);
    expect(outcome).toEqual({ stdout: "", status: 0 });
    expect(blocks).toBeGreaterThan(10);
  });
});
