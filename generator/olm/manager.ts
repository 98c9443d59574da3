import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError, parseManifests } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { layout } from "../scaffold/layout.js";
import { displayPath } from "../sources/inputs.js";

/** Those of the cluster's own that can be installed beside an operator. */
const CLUSTER_SCOPED = /^(Namespace|ClusterRole|ClusterRoleBinding|PriorityClass|Console\w+)$/;

/** The paths that the kustomization in `config/manager` lists. */
export function managerPaths(root: string): string[] {
  const path = join(root, layout.manager);
  const resources = parseManifests(readFileSync(path), displayPath(path))[0]?.object.resources;
  if (!Array.isArray(resources)) throw new InputError(`${displayPath(path)} lists no resources`);
  return resources.map((resource) => join(dirname(path), String(resource)));
}

/** An object of `config/manager` where Kustomize puts it, whichever namespace its file names. */
export function placedIn(namespace: string, object: UnknownObject): UnknownObject {
  if (CLUSTER_SCOPED.test(object.kind)) return object;
  return { ...object, metadata: { ...object.metadata, namespace } };
}
