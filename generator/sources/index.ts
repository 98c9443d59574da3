import { resolve } from "node:path";
import { InputError } from "../../runtime/manifests/index.js";
import { type Config, listOf } from "../config.js";
import type { Api } from "../model.js";
import { previousCrds } from "../output/previous.js";
import { ClusterReader } from "./cluster.js";
import { withConnection } from "./connection.js";
import { addCrdInputs, addOpenApiInputs, type Progress } from "./files.js";
import { GroupFilter } from "./group-filter.js";
import { displayPath, findInputs } from "./inputs.js";
import { withoutRepeats } from "./merge.js";

/** Runs something on the cluster that a config names, closing the connection if it was opened for that. */
export async function withCluster<T>(
  config: Config,
  cwd: string,
  use: (reader: ClusterReader) => Promise<T>,
  groups = new GroupFilter(listOf(config.groups)),
): Promise<T> {
  if (typeof config.cluster === "object") return use(new ClusterReader(config.cluster, groups));
  return withConnection(config, cwd, (connection) => use(new ClusterReader(connection, groups)));
}

/** Reads all of a config's sources into one model. `crdFiles` are the CRDs that marked types define. */
export async function readSources(
  config: Config,
  cwd: string,
  progress: Progress,
): Promise<{ api: Api; crdFiles: Map<string, string> }> {
  const api: Api = { resources: [], definitions: new Map(), unavailable: [], notes: [] };
  const crdFiles = new Map<string, string>();
  const [crds, openapi] = [listOf(config.crds), listOf(config.openapi)];
  const groups = new GroupFilter(listOf(config.groups));

  if (config.types || crds.length > 0) {
    // What an earlier run made of the marked types is output, even where it lies among the inputs.
    const crdsOut = config.crdsOut && resolve(cwd, config.crdsOut);
    const own = crdsOut ? previousCrds(crdsOut).map((file) => resolve(crdsOut, file)) : [];
    const inputs = (await findInputs(crds, cwd)).filter(({ path }) => !path || !own.includes(path));
    if (config.types) {
      progress(`Reading the types in ${config.types}`);
      const { crdsFromTypes } = await import("../markers/index.js");
      for (const { fileName, yaml, sources } of await crdsFromTypes(resolve(cwd, config.types))) {
        crdFiles.set(fileName, yaml);
        const name = `the CRD of ${sources.map(displayPath).join(", ")}`;
        inputs.push({ name, sources: [], read: async () => Buffer.from(yaml) });
      }
    }
    await addCrdInputs(
      api,
      inputs,
      crds.filter((source) => resolve(cwd, source) !== crdsOut),
      progress,
    );
  }
  if (openapi.length > 0)
    await addOpenApiInputs(api, await findInputs(openapi, cwd), openapi, progress);
  if (config.cluster)
    await withCluster(config, cwd, (reader) => reader.addTo(api, progress), groups);

  const resources = withoutRepeats(api.resources.filter(({ group }) => groups.wants(group)));
  api.notes.push(...groups.check());
  if (resources.length === 0 && api.unavailable.length === 0) {
    const globs = listOf(config.groups);
    throw new InputError(
      globs.length > 0
        ? `no kind is left among the groups ${globs.join(", ")}`
        : "the sources serve no version of any kind; set `served: true` on a version",
    );
  }
  return { api: { ...api, resources }, crdFiles };
}
