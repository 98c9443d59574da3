import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { create } from "tar";
import { InputError } from "../../runtime/manifests/index.js";
import { ownFolder, ownManifest } from "../own-package.js";

/** How a project depends on kubeloom. */
export interface Dependency {
  /** The value in its package.json. */
  readonly specifier: string;
  /** What it must hold for that, by path. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/**
 * A tarball goes into the project, so that a clone and an image build have it too. With no source,
 * that is the running package, which needs no registry and no knowledge of how it was installed.
 */
export async function dependencyOn(source: string | undefined): Promise<Dependency> {
  if (source === undefined)
    return vendored(`kubeloom-${ownManifest.version}.tgz`, await packSelf());
  const isPath = /^(file:|\.{0,2}\/)|^[^:]*\.(tgz|tar\.gz)$/.test(source);
  if (!isPath) return { specifier: source, files: new Map() };
  const path = resolve(source.replace(/^file:/, ""));
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new InputError(`--kubeloom ${source}: no such tarball; \`npm pack\` makes one`);
  return vendored(basename(path).replace(/[^\w.-]/g, "-"), readFileSync(path));
}

function vendored(name: string, bytes: Uint8Array): Dependency {
  return { specifier: `file:vendor/${name}`, files: new Map([[`vendor/${name}`, bytes]]) };
}

async function packSelf(): Promise<Uint8Array> {
  if (!existsSync(join(ownFolder, "dist")))
    throw new InputError(
      `${ownFolder} is not built; run \`npm run build\` there, or give --kubeloom`,
    );
  const entries = ["package.json", "README.md", "LICENSE", ...ownManifest.files];
  const options = { cwd: ownFolder, prefix: "package", gzip: true, portable: true, noMtime: true };
  // Some installers make hard links, and npm drops a file that a tarball holds as one.
  const filter = (_: string, stat: object): boolean => Reflect.set(stat, "nlink", 1);
  return create({ ...options, filter }, entries).concat();
}
