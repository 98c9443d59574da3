import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Metafile } from "esbuild";
import { root } from "./paths.js";

/** An operator as one file, in a folder from which no node_modules can be reached. */
export interface Bundle {
  readonly path: string;
  readonly folder: string;
  /** The source files that left code in it, relative to the checkout. */
  readonly inputs: string[];
  remove(): Promise<void>;
}

/** Runs `hack/bundle` on `entry`, which is absolute or relative to the checkout. */
export async function bundle(entry: string): Promise<Bundle> {
  const folder = await mkdtemp(join(tmpdir(), "kubeloom-bundle-"));
  const remove = () => rm(folder, { recursive: true, force: true });
  const [path, metafile] = [join(folder, "main.mjs"), join(folder, "meta.json")];
  try {
    const args = ["hack/bundle", entry, path, "--metafile", metafile];
    await promisify(execFile)(process.execPath, args, { cwd: root });
    const { outputs } = JSON.parse(await readFile(metafile, "utf8")) as Metafile;
    const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
    return { path, folder, inputs, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}
