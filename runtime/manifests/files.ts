import { statSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../meta/reading/error.js";

/** The files of TypeScript's tools, whose JSON may have comments. */
export const toolSettings =
  /(^|[\\/])([jt]sconfig[^\\/]*|biome|deno|turbo|typedoc|api-extractor)\.json$/;

/**
 * The absolute paths that a file, a folder or a glob stands for, in order. A folder gives the YAML
 * and JSON files at any depth, outside hidden folders and `node_modules`.
 */
export async function findManifestFiles(source: string, cwd = process.cwd()): Promise<string[]> {
  const path = resolve(cwd, source);
  const entry = statSync(path, { throwIfNoEntry: false });
  if (entry && !entry.isDirectory()) return [path];
  const { globSync, isDynamicPattern } = await import("tinyglobby");
  if (entry) {
    const options = { ignore: "**/node_modules", absolute: true, caseSensitiveMatch: false };
    return globSync("**/*.{yaml,yml,json}", { ...options, cwd: path }).sort();
  }
  if (!isDynamicPattern(source)) throw new InputError(`${source}: no such file or folder`);
  const matches = globSync(source, {
    cwd,
    absolute: true,
    onlyFiles: false,
    expandDirectories: false,
  });
  if (matches.length === 0) throw new InputError(`${source}: no file matches this pattern`);
  const found = await Promise.all(matches.map((match) => findManifestFiles(match)));
  // Wherever the pattern leaves the file's ending open, it means manifests and not a README.
  const endingIsGiven = /\.[\w{},]+$/.test(source);
  const files = found.flat().filter((file) => endingIsGiven || /\.(ya?ml|json)$/i.test(file));
  return [...new Set(files)].sort();
}
