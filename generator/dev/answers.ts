import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { readInstallation } from "../local/installation.js";
import { layout } from "../scaffold/layout.js";
import { updateManifests } from "../scaffold/manifests/index.js";
import { type Declared, declaredBy } from "../scaffold/manifests/operator.js";
import { encodeInstallation } from "./relayed.js";

/** Uses the loader that will run the operator, which then finds the compiled files in its cache. */
const load = (root: string): Promise<Declared> =>
  declaredBy(import(pathToFileURL(join(root, layout.operator)).href));

/** What a `Reader` can be asked about a project. */
export const answers = {
  installation: async (root: string): Promise<string> =>
    encodeInstallation(await readInstallation(root, load)),
  manifests: (root: string): Promise<string> => updateManifests(root),
};
