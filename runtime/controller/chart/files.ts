import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header, Parser, Pax, type ReadEntry } from "tar";
import { InputError, limits } from "../../manifests/index.js";
import { messageOf } from "../../util/errors.js";

/** A chart's files, by their paths within it. */
export type ChartFiles = ReadonlyMap<string, Buffer>;

/** The files of a chart's folder, by their paths within it. It follows links, as helm does. */
export function* filesIn(folder: string, within = ""): Iterable<[path: string, bytes: Buffer]> {
  for (const name of readdirSync(join(folder, within)).sort()) {
    if (name === ".git") continue;
    const path = within ? `${within}/${name}` : name;
    if (statSync(join(folder, path)).isDirectory()) yield* filesIn(folder, path);
    else yield [path, readFileSync(join(folder, path))];
  }
}

/** Changes with the content of a chart's folder or archive. */
export function digestOfChart(chart: string): string {
  const hash = createHash("sha256");
  if (!statSync(chart).isDirectory()) return hash.update(readFileSync(chart)).digest("hex");
  for (const [path, bytes] of filesIn(chart))
    hash.update(`${path}\0${bytes.length}\0`).update(bytes);
  return hash.digest("hex");
}

/** Whether a file of a chart is the archive of another. */
export const isPackedDependency = (path: string): boolean => /(^|\/)charts\/[^/]+\.tgz$/.test(path);

/** A chart's files with those of the archives among its dependencies. */
export function* withDependencies(files: ChartFiles, depth = 0): Iterable<[string, Buffer]> {
  for (const [path, bytes] of files) {
    if (!isPackedDependency(path)) yield [path, bytes];
    else if (depth > MAX_NESTING) throw new InputError(`${path}: its dependencies nest too deeply`);
    else
      for (const [inner, content] of withDependencies(unpack(bytes, path), depth + 1))
        yield [`${path}/${inner}`, content];
  }
}

const MAX_NESTING = 16;

/** The files below an archive's top folder. */
export function unpack(archive: Buffer, name: string): ChartFiles {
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

const BLOCK = 512;

/** An archive of a chart's files. Helm takes the chart's name from `Chart.yaml`, not from the folder. */
export function pack(files: ChartFiles): Buffer {
  const blocks = [...files].flatMap(([path, bytes]) => {
    const header = new Header({ path: "file", type: "File", mode: 0o600, size: bytes.length });
    header.encode();
    const padding = Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK);
    return [new Pax({ path: `chart/${path}` }).encode(), header.block!, bytes, padding];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]), { level: 1 });
}
