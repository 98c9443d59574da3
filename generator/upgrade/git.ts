import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { InputError, limits } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import { displayPath, type Input } from "../sources/inputs.js";

async function git(cwd: string, ...args: string[]): Promise<Buffer> {
  const options = { cwd, encoding: "buffer", maxBuffer: limits.bytes } as const;
  try {
    return (await promisify(execFile)("git", ["--literal-pathspecs", ...args], options)).stdout;
  } catch (error) {
    const said = String((error as { stderr?: Buffer }).stderr ?? "").trim();
    throw new InputError(`git ${args[0]} failed: ${said || messageOf(error)}`, { cause: error });
  }
}

/** The folder to run git in for a file or folder, and its path from there. */
function locate(source: string): [folder: string, path: string] {
  const path = resolve(source);
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) throw new InputError(`${source}: to compare with git, give a file or a folder`);
  return entry.isDirectory() ? [path, "."] : [dirname(path), basename(path)];
}

/** The release that a file or folder follows: the newest tag in its history that it is not itself. */
export async function lastTag(source: string): Promise<string | undefined> {
  const [folder, path] = locate(source);
  const text = async (...args: string[]): Promise<string> => `${await git(folder, ...args)}`.trim();
  if (await text("tag")) {
    // A release is built from its tagged commit, which would always pass against itself.
    const isEdited = (await text("status", "--porcelain", "--", path)) !== "";
    const others = isEdited ? [] : ["--no-contains", "HEAD"];
    if (await text("tag", "--merged", "HEAD", ...others)) {
      const own = isEdited ? "" : await text("tag", "--points-at", "HEAD");
      const excluded = own.split("\n").flatMap((tag) => (tag ? `--exclude=${tag}` : []));
      return text("describe", "--tags", "--abbrev=0", ...excluded);
    }
  }
  if ((await text("rev-parse", "--is-shallow-repository")) === "false") return undefined;
  throw new InputError(
    "this shallow clone has no earlier tag; run `git fetch --unshallow --tags` first",
  );
}

/** The manifests that a file or folder held at a revision, chosen as they are on disk. */
export async function inputsAt(revision: string, source: string): Promise<Input[]> {
  const [folder, path] = locate(source);
  const listing = await git(folder, "ls-tree", "-rz", "--end-of-options", revision, path);
  return [...`${listing}`.matchAll(/(\d+) blob (\w+)\t([^\0]+)/g)].flatMap(([, mode, id, file]) => {
    const isIncidental = file !== path;
    const isManifest = /\.(ya?ml|json)$/i.test(file!) && !/(^|\/)(\.|node_modules\/)/.test(file!);
    if (isIncidental && !isManifest) return [];
    const name = `${revision}:${displayPath(join(folder, file!))}`;
    if (mode === "120000")
      throw new InputError(`${name} is a link; give the path that it leads to`);
    return {
      name,
      sources: [source],
      isIncidental,
      read: () => git(folder, "cat-file", "blob", id!),
    };
  });
}
