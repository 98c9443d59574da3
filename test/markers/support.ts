import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { crdsFromTypes } from "../../generator/markers/index.js";
import { parseManifests } from "../../runtime/manifests/index.js";

/** The CRDs that a folder's types make, as kubectl would read them. */
export async function crdsIn(folder) {
  const crds = await crdsFromTypes(folder);
  return crds.map(({ yaml, fileName }) => parseManifests(yaml, fileName)[0].object);
}

/** The same for some files, or one file's text, in a folder from which `kubeloom` does not resolve. */
export async function crdsOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-markers-"));
  try {
    for (const [name, text] of Object.entries(
      typeof files === "string" ? { "types.ts": files } : files,
    )) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    return await crdsIn(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** A file whose first lines are `declarations`, with a kind whose spec is their type `Spec`. */
export const withKind = (declarations, markers = "") =>
  `${declarations}\n/** @group example.com @version v1 ${markers} */\nexport interface Thing { spec: Spec }\n`;

/** The schema of the type `Spec` among some declarations. */
export async function specOf(declarations) {
  const [crd] = await crdsOf(withKind(declarations));
  return crd.spec.versions[0].schema.openAPIV3Schema.properties.spec;
}
