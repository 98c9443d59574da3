import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startControlPlane } from "kubeloom/testing";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";

describeUnless(noControlPlane, "a control plane leaves nothing behind", () => {
  let folder;
  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "cleanup-"));
    vi.stubEnv("TMPDIR", folder);
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });

  // Each of a plane's programs has its folder on the command line.
  const traces = () => [
    ...readdirSync(folder).filter((name) => name.startsWith("kubeloom-")),
    ...execFileSync("ps", ["-Awwo", "args"], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes(folder)),
  ];

  test("after stop(), which may be called twice", async () => {
    const plane = await startControlPlane();
    expect(traces()).toHaveLength(4);
    await Promise.all([plane.stop(), plane.stop()]);
    expect(traces()).toEqual([]);
    await expect(plane.restart()).rejects.toThrow("after stop()");
  });

  test.for([
    [{ apiServerFlags: ["--nonesuch"] }, /kube-apiserver ended .*unknown flag: --nonesuch/s],
    [{ timeoutMs: 1 }, /was not ready within 1 ms/],
    [{ crds: [join(root, "hack")] }, /hack: holds no CustomResourceDefinition/],
  ])("after a failure to start: %j", async ([options, message]) => {
    await expect(startControlPlane(options)).rejects.toThrow(message);
    expect(traces()).toEqual([]);
  });

  test.for(["SIGINT", "SIGKILL"])("when its owner's process group gets %s", async (signal) => {
    const owner = spawn("hack/run", ["test/envtest/fixtures/owner.ts"], {
      cwd: root,
      detached: true,
      stdio: ["ignore", "ignore", "inherit"],
    });
    try {
      const started = () => traces().some((line) => line.includes("kube-apiserver"));
      await vi.waitUntil(started, { timeout: 40_000, interval: 200 });
    } finally {
      process.kill(-owner.pid, signal);
    }
    expect(await once(owner, "exit")).toEqual([null, signal]);
    await vi.waitFor(() => expect(traces()).toEqual([]), 20_000);
  });
});
