import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { packed, run } from "../support/package.js";
import { root } from "../support/paths.js";

describe.for([
  // This flag puts openapi-typescript beside the user's compiler, which it cannot use.
  ["tarball", ["--legacy-peer-deps"]],
  ["gitUrl", []],
])("the package, installed from its %s %j", ([form, flags]) => {
  let project;
  const npx = (command) => run(project, ["npx", "--no", "--", ...command.split(" ")]);

  beforeAll(async () => {
    project = await fs.mkdtemp(join(tmpdir(), "kubeloom-user-"));
    await fs.cp(join(import.meta.dirname, "fixtures"), project, { recursive: true });
    await fs.cp(join(root, "apis/authorized-key"), join(project, "apis"), { recursive: true });
    await fs.writeFile(join(project, "package.json"), '{ "private": true, "type": "module" }');
    await run(project, [
      "npm",
      "install",
      ...flags,
      "typescript@latest",
      "@types/node@20",
      (await packed())[form],
    ]);
  }, 400_000);
  afterAll(() => fs.rm(project, { recursive: true, force: true }));

  test("has its command", async () => {
    const { version } = JSON.parse(await fs.readFile(join(root, "package.json"), "utf8"));
    expect((await npx("kubeloom --version")).trim()).toBe(version);
  });

  test("generates code that the latest TypeScript compiles", async () => {
    expect(parseInt((await npx("tsc --version")).replace("Version ", ""))).toBeGreaterThanOrEqual(
      7,
    );
    await npx("kubeloom generate --crds apis --out generated");
    expect(await npx("tsc -p .")).toBe("");
  });

  describeUnless(noControlPlane, "on a real apiserver", () => {
    test("runs a first program to its end", async () => {
      expect(await run(project, [process.execPath, "out/example.js"])).toBe(
        "cached ops true\nreconciled 22\nfaked PortRule\nfaked PortRule\n",
      );
    });
  });
});
