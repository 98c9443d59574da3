import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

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
