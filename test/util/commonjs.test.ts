import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { run } from "../support/package.js";
import { root, scratchFolder } from "../support/paths.js";

const contents = `
  import { importCommonJs } from "./runtime/util/commonjs.js";
  import { loadPrometheus } from "./runtime/util/metrics.js";
  let isLent;
  const [ws, socks, prometheus] = await Promise.all([
    importCommonJs(() => ((isLent = "require" in globalThis), import("ws"))),
    importCommonJs(() => import("./runtime/transport/network/socks-proxy.js")),
    loadPrometheus(),
  ]);
  // Long enough that ws would turn to an optional package, had it been told that there is one.
  ws.Sender.frame(Buffer.alloc(100), { mask: true, opcode: 2, fin: true });
  console.log(typeof socks.socksTunnel, typeof prometheus.Registry);
  console.log(isLent, "require" in globalThis);`;

const banner = {
  js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
};

test.for([
  ["a plain bundle", {}, true],
  ["a bundle in several files", { splitting: true }, true],
  ["a bundle with its own require", { banner }, false],
])("CommonJS libraries load in %s, and leave no global", async ([, options, isLent]) => {
  const { path, remove } = scratchFolder();
  onTestFinished(remove);
  const stdin = { contents, resolveDir: root };
  await build({ stdin, outdir: path, bundle: true, platform: "node", format: "esm", ...options });
  expect(await run(path, [process.execPath, join(path, "stdin.js")])).toBe(
    `function function\n${isLent} false\n`,
  );
});
