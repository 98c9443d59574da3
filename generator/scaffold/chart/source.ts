import { readFileSync, statSync } from "node:fs";
import { type ChartFiles, filesIn, unpack } from "../../../runtime/controller/chart/files.js";
import { InputError, parseManifests } from "../../../runtime/manifests/index.js";

/** A chart that a project is made from. */
export interface ChartSource {
  readonly name: string;
  readonly files: ChartFiles;
}

/** Reads a chart's folder or archive. Throws `InputError`. */
export function readChart(path: string): ChartSource {
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) {
    throw new InputError(
      `${path}: no such file or folder; give a chart's folder or .tgz, as \`helm pull\` saves one`,
    );
  }
  // Looked for first, so that a wrong folder is not read whole.
  const isChart = !entry.isDirectory() || statSync(`${path}/Chart.yaml`, { throwIfNoEntry: false });
  const read = (): ChartFiles =>
    entry.isDirectory() ? new Map(filesIn(path)) : unpack(readFileSync(path), path);
  const files = isChart ? read() : undefined;
  const description = files?.get("Chart.yaml");
  if (!files || !description) throw new InputError(`${path}: is no chart, as it has no Chart.yaml`);
  const { name } = parseManifests(description, `${path}/Chart.yaml`)[0]?.object ?? {};
  if (typeof name !== "string" || !/^\w[\w.-]*$/.test(name))
    throw new InputError(`${path}/Chart.yaml: needs a name of letters, digits and dashes`);
  return { name, files };
}
