import { readFileSync, statSync } from "node:fs";
import { Parser, type ReadEntry } from "tar";
import { filesIn } from "../../../runtime/controller/chart/files.js";
import { InputError, limits, parseManifests } from "../../../runtime/manifests/index.js";
import { messageOf } from "../../../runtime/util/errors.js";

/** A chart's files, by their paths within it. */
export type ChartFiles = ReadonlyMap<string, Buffer>;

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

/** A chart's files with those of the archives among its dependencies. */
export function* withDependencies(files: ChartFiles, depth = 0): Iterable<[string, Buffer]> {
  for (const [path, bytes] of files) {
    if (!/(^|\/)charts\/[^/]+\.tgz$/.test(path)) yield [path, bytes];
    else if (depth > MAX_NESTING) throw new InputError(`${path}: its dependencies nest too deeply`);
    else
      for (const [inner, content] of withDependencies(unpack(bytes, path), depth + 1))
        yield [`${path}/${inner}`, content];
  }
}

const MAX_NESTING = 16;

/** The files below an archive's top folder. */
function unpack(archive: Buffer, name: string): ChartFiles {
  const files = new Map<string, Buffer>();
  let size = 0;
  const onReadEntry = (entry: ReadEntry): void => {
    const [, ...steps] = entry.path.replace(/^\.\//, "").split(/[\\/]/);
    if (entry.type !== "File" || steps.length === 0) return void entry.resume();
    if (steps.includes("..")) throw new Error(`${entry.path} is outside the chart`);
    if ((size += entry.size) > limits.bytes)
      throw new Error(`it holds more than ${limits.bytes / 2 ** 20} MiB`);
    const chunks: Buffer[] = [];
    entry.on("end", () => files.set(steps.join("/"), Buffer.concat(chunks)));
    entry.on("data", (chunk) => chunks.push(chunk));
  };
  try {
    // With no listener for errors, the parser throws them.
    new Parser({ strict: true, onReadEntry }).end(archive);
  } catch (error) {
    throw new InputError(`${name}: cannot be read as a chart's archive: ${messageOf(error)}`);
  }
  return files;
}
