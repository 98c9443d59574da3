import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

const hash = (text: string): string => createHash("sha256").update(text).digest("hex");

function cacheFolder(path: string): string | undefined {
  const parent = dirname(path);
  if (existsSync(join(parent, "node_modules"))) return join(parent, "node_modules/.cache/kubeloom");
  return parent === path ? undefined : cacheFolder(parent);
}

/**
 * The text that `compute` makes of `input` for a file. The last one for each file is kept in the
 * nearest `node_modules`, after a hash of both, so an entry that is damaged or cut short is a miss.
 */
export async function cached(
  path: string,
  input: string,
  compute: () => Promise<string>,
): Promise<string> {
  const folder = cacheFolder(path);
  if (!folder) return compute();
  const entry = join(folder, hash(path));
  const key = hash(input);
  const sealed = (text: string): string => hash(key + text) + text;
  const stored = await readFile(entry, "utf8").catch(() => "");
  const earlier = stored.slice(hash("").length);
  if (stored === sealed(earlier)) return earlier;
  const text = await compute();
  await mkdir(folder, { recursive: true })
    .then(() => writeFile(entry, sealed(text)))
    // A read-only node_modules only costs time.
    .catch(() => {});
  return text;
}
