import { existsSync, readFileSync } from "node:fs";
import { type Crd, parseManifests, readCrd } from "../../runtime/manifests/index.js";
import { deepEqual } from "../../runtime/util/json.js";
import { dumpYaml } from "../exact-values.js";
import { type Api, type ApiResource, groupBy } from "../model.js";
import { addCrdInputs } from "../sources/files.js";
import { findInputs } from "../sources/inputs.js";
import { layout } from "./layout.js";
import type { Project } from "./project.js";

/** Copies the CRDs of some sources into a project, one to a file, and returns what they serve. */
export async function importCrds(
  project: Project,
  sources: readonly string[],
): Promise<ApiResource[]> {
  // Standard input can be read only once.
  const inputs = [];
  for (const input of await findInputs(sources, process.cwd())) {
    const bytes = await input.read();
    inputs.push({ name: input.name, sources: input.sources, bytes, read: async () => bytes });
  }
  const api: Api = { resources: [], definitions: new Map(), unavailable: [], notes: project.notes };
  await addCrdInputs(api, inputs, sources, () => {});

  const isWhole = ({ spec }: { spec?: unknown }): boolean => "names" in Object(spec);
  const manifests = inputs
    .flatMap(({ name, bytes }) => parseManifests(bytes, name))
    .filter(({ object }) => isWhole(object))
    // Where both are given, a v1 CRD replaces a v1beta1 one.
    .sort((a, b) => String(a.object.apiVersion).localeCompare(String(b.object.apiVersion)));
  const crds = manifests.flatMap((manifest) => readCrd(manifest) ?? []);
  for (const [crd] of groupBy(crds, ({ metadata }) => metadata.name).values()) {
    const file = `${layout.crds}/${crd!.spec.group}_${crd!.spec.names.plural}.yaml`;
    if (!holds(project.path(file), crd!)) await project.create(file, dumpYaml(crd));
  }
  return api.resources;
}

function holds(path: string, crd: Crd): boolean {
  if (!existsSync(path)) return false;
  return parseManifests(readFileSync(path), path).some((each) => deepEqual(readCrd(each), crd));
}
