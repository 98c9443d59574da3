import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { loadAll, YAMLException } from "js-yaml";
import { messageOf } from "../../meta/errors.js";
import { type Fields, isObject } from "../../meta/json.js";
import { type ClusterEntry, type Located, profileOf, type UserEntry } from "./entries.js";
import type { Profile } from "./profile.js";

interface Entries {
  cluster: ClusterEntry;
  user: UserEntry;
  context: { cluster?: string; user?: string; namespace?: string };
}

interface ConfigFile {
  readonly file: string;
  readonly content: Fields;
}

/** Merges kubeconfig files as kubectl does, where the first to define a name wins, and picks a context. */
export async function readKubeconfig(
  files: readonly string[],
  contextName: string | undefined,
): Promise<Profile> {
  const configs = await Promise.all(files.map(readConfigFile));
  const where = `kubeconfig ${files.join(", ")}`;

  function find<K extends keyof Entries>(kind: K, name: unknown): Located<Entries[K]> {
    const all = configs.flatMap(({ file, content }) =>
      [content[`${kind}s`]]
        .flat()
        .filter(isObject)
        .map((named) => ({ file, named })),
    );
    const found = all.find(({ named }) => named.name === name);
    if (found) return { file: found.file, entry: (found.named[kind] ?? {}) as Entries[K] };
    const known = all.map(({ named }) => String(named.name)).join(", ") || "none";
    throw new Error(`There is no ${kind} "${String(name)}" in ${where}. It has: ${known}`);
  }

  const name =
    contextName ?? configs.map(({ content }) => content["current-context"]).find(Boolean);
  if (name === undefined)
    throw new Error(`There is no current-context in ${where}: set one, or pass \`context\``);
  const { entry: context } = find("context", name);
  const cluster = find("cluster", context.cluster);
  if (!cluster.entry.server)
    throw new Error(`Cluster "${context.cluster}" has no server in ${cluster.file}`);
  const namespace = context.namespace ? String(context.namespace) : undefined;
  return profileOf(cluster, context.user ? find("user", context.user) : { entry: {} }, namespace);
}

async function readConfigFile(path: string): Promise<ConfigFile> {
  const file = resolve(path);
  try {
    const content: unknown = loadAll(await readFile(file, "utf8"))[0] ?? {};
    if (!isObject(content)) throw new Error("it is not a YAML mapping");
    return { file, content };
  } catch (error) {
    // A YAML error's own message quotes the lines around the fault, which may be credentials.
    const fault =
      error instanceof YAMLException
        ? `${error.reason} at line ${(error.mark?.line ?? 0) + 1}`
        : messageOf(error);
    throw new Error(`Cannot read kubeconfig ${file}: ${fault}`);
  }
}
