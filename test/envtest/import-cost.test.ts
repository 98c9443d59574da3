import { build } from "esbuild";
import { expect, test } from "vitest";
import { root } from "../support/paths.js";

/** The files and packages that importing a file loads at once. */
async function loadedBy(entry) {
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
  return [...loaded];
}

test.for(["runtime/index.ts", "runtime/controller/index.ts"])(
  "importing %s loads no manifests, apiserver, CEL, schema or library of the generator",
  async (entry) => {
    const loaded = await loadedBy(entry);
    expect(loaded).toContain("runtime/util/json.ts");
    const heavy = [
      /^runtime\/(manifests|apiserver|testing|schema\/cel)\/|^runtime\/schema\/meta-schemas/,
      /^(generator|generated)\/|^@bufbuild\//,
      /^(diff|re2js|typescript|ts-morph|openapi-typescript|prettier|jiti|commander|chokidar)(\/|$)/,
    ];
    expect(loaded.filter((path) => heavy.some((pattern) => pattern.test(path)))).toEqual([]);
  },
);

test("importing kubeloom/testing loads none of the control plane's machinery", async () => {
  const loaded = await loadedBy("runtime/testing/index.ts");
  expect(loaded).toContain("runtime/testing/envtest/control-plane.ts");
  const heavy =
    /^(tar|@peculiar\/x509|reflect-metadata|node:child_process)$|envtest\/start|listen\/(?!options)|openapi\/|table\/|operator\/run|webhooks\/conditions/;
  expect(loaded.filter((path) => heavy.test(path))).toEqual([]);
});
