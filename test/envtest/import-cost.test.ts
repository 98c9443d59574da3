import { build } from "esbuild";
import { expect, test } from "vitest";
import { root } from "../support/paths.js";

test("importing kubeloom/testing loads none of the control plane's machinery", async () => {
  const entry = "runtime/testing/index.ts";
  const options = { bundle: true, write: false, metafile: true, packages: "external" };
  const { metafile } = await build({
    ...options,
    absWorkingDir: root,
    entryPoints: [entry],
    platform: "node",
  });
  const loaded = new Set([entry]);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) {
      if (kind === "import-statement") loaded.add(path);
    }
  }
  expect(loaded).toContain("runtime/testing/envtest/control-plane.ts");
  const heavy =
    /^(tar|@peculiar\/x509|reflect-metadata|node:child_process)$|envtest\/start|listen\/(?!options)|openapi\/|table\/|operator\/run|webhooks\/conditions/;
  expect([...loaded].filter((path) => heavy.test(path))).toEqual([]);
});
