import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { expect, onTestFinished, test, vi } from "vitest";
import { init } from "../../generator/scaffold/init.js";
import { updateManifests } from "../../generator/scaffold/manifests/index.js";
import { interruptedBy } from "../generator/support.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";
import { contentsOf, edit, order, temporaryFolder } from "./support.js";

const folder = temporaryFolder();

const kubeloom = (cwd, ...args) => start([], cwd, ...args);

function start(nodeFlags, cwd, ...args) {
  const loader = [
    ...nodeFlags,
    "--conditions=kubeloom-source",
    "--import",
    join(root, "node_modules/tsx/dist/loader.mjs"),
  ];
  const child = spawn(process.execPath, [...loader, join(root, "generator/cli/main.ts"), ...args], {
    cwd,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (output[name] += text));
  return { child, output, closed: once(child, "close") };
}

const endings = [
  ["SIGINT", [130, null]],
  ["SIGKILL", [null, "SIGKILL"]],
];

test.for(endings)("%s during add leaves the project as it was", async ([signal, ending]) => {
  const project = join(folder, `shop-${signal}`);
  await init(project, { ...order, kubeloom: "1" });
  // The operator is loaded last, when all but the manifests is written.
  const stall = 'console.log("loading"); await new Promise((done) => setTimeout(done, 60_000));\n';
  edit(project, "src/operator.ts", (text) => stall + text);
  const before = contentsOf(project);
  const { child, output, closed } = kubeloom(project, "add", "api", "--kind", "Invoice");
  await vi.waitFor(() => expect(output.stdout, output.stderr).toContain("loading"), 40_000);
  expect(contentsOf(project)).not.toEqual(before);
  child.kill(signal);
  expect(await closed).toEqual(ending);
  expect(contentsOf(project)).toEqual(before);
});

test("a kill while add replaces generated files leaves the project as it was", async () => {
  const project = join(folder, "staged");
  await init(project, { ...order, kubeloom: "1" });
  const before = contentsOf(project);
  const { closed } = start(interruptedBy("SIGKILL"), project, "add", "webhook", "--kind", "Order");
  expect(await closed).toEqual([null, "SIGKILL"]);
  expect(contentsOf(project)).toEqual(before);
});

test.for(endings)("%s while init is writing leaves nothing", async ([signal, ending]) => {
  const flags = "--group shop.example.com --version v1 --kind Order --kubeloom 1".split(" ");
  const { closed } = start(interruptedBy(signal), folder, "init", "stopped", ...flags);
  expect(await closed).toEqual(ending);
  expect(existsSync(join(folder, "stopped"))).toBe(false);
});

test("manifests finishes before a signal ends it, and clears up after a kill", async () => {
  const project = join(folder, "manifests");
  await init(project, { ...order, kubeloom: "1" });
  const whole = contentsOf(project);
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    rmSync(join(project, "config/generated"), { recursive: true });
    expect(await start(interruptedBy(signal), project, "manifests").closed).toEqual([null, signal]);
    if (signal === "SIGKILL") await updateManifests(project);
    expect(contentsOf(project)).toEqual(whole);
  }
});

describeUnless(noControlPlane, "kubeloom control-plane", () => {
  test.for([[], ["--fake"]])(
    "serves CRDs at the kubeconfig that it prints, until it is stopped: %j",
    async (flags) => {
      const crds = join(import.meta.dirname, "fixtures/crds.yaml");
      const { child, output, closed } = kubeloom(folder, "control-plane", "--crds", crds, ...flags);
      await vi.waitFor(() => expect(output.stdout, output.stderr).toContain("\n"), 50_000);
      const [, kubeconfig] = /^export KUBECONFIG=(.+)\n$/.exec(output.stdout);
      const connection = await connect({ kubeconfig });
      const mirrors = await connection.discovery.resourceFor("mirrors.cdn.example.com");
      await connection.close();
      expect(mirrors.kind).toBe("Mirror");
      child.kill("SIGINT");
      expect(await closed).toEqual([0, null]);
      expect(existsSync(kubeconfig)).toBe(false);
    },
  );
});
