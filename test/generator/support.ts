import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { globSync } from "tinyglobby";
import { afterAll, onTestFinished } from "vitest";
import { generate } from "../../generator/index.js";
import { root, scratchFolder } from "../support/paths.js";

export const fixtures = join(root, "test/generator/fixtures");

/** A CRD with one version, whose `spec` has some schema. */
export function crd(
  kind,
  spec = {},
  { group = "example.com", plural = `${kind.toLowerCase()}s`, ...version } = {},
) {
  const schema = {
    openAPIV3Schema: { type: "object", properties: { spec: { type: "object", ...spec } } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema, ...version }],
    },
  };
}

/** An object schema with some fields. */
export const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });

/** A folder to generate in, which is removed after the test or, outside one, after the file. */
export function workspace(cleanUp = onTestFinished) {
  const { path, remove } = scratchFolder();
  cleanUp(remove);
  const write = (file, content) => {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(join(path, file), isRaw ? content : JSON.stringify(content, null, 2));
  };
  const read = (file) => readFileSync(join(path, file), "utf8");
  return {
    path,
    write,
    read,
    /** Every file below a folder, by path. */
    files: (folder = "out") =>
      Object.fromEntries(
        globSync("**", { cwd: join(path, folder), dot: true })
          .sort()
          .map((file) => [file, read(join(folder, file))]),
      ),
    run: (options) => generate({ cwd: path, out: "out", ...options }),
    generate(crds, options = {}) {
      write("crds.json", crds);
      return generate({ cwd: path, crds: "crds.json", out: "out", ...options });
    },
  };
}

/** Builds the command once for a test file, and returns a function that starts it. */
export function command() {
  const { path } = workspace(afterAll);
  const entryPoints = [join(root, "generator/cli/main.ts")];
  buildSync({
    entryPoints,
    outdir: path,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  return (args, cwd, input = "", nodeFlags = []) => {
    const child = spawn(process.execPath, [...nodeFlags, join(path, "main.js"), ...args], { cwd });
    onTestFinished(() => void child.kill("SIGKILL"));
    const run = { child, stdout: "", stderr: "" };
    child.stdout.on("data", (chunk) => (run.stdout += chunk));
    child.stderr.on("data", (chunk) => (run.stderr += chunk));
    child.stdin.on("error", () => {}).end(input);
    const done = once(child, "close").then(([code]) => ({
      code,
      stdout: run.stdout,
      stderr: run.stderr,
    }));
    return Object.assign(run, { done });
  };
}

/** Flags that make Node send itself a signal just before it first renames a staged file. */
export function interruptedBy(signal) {
  const source = `
    import fs from "node:fs";
    import { syncBuiltinESMExports } from "node:module";
    const original = fs.renameSync;
    let sent = false;
    fs.renameSync = (path, ...rest) => {
      if (!sent && String(path).endsWith(".tmp")) sent = process.kill(process.pid, "${signal}");
      return original(path, ...rest);
    };
    syncBuiltinESMExports();`;
  return ["--import", `data:text/javascript,${encodeURIComponent(source)}`];
}
