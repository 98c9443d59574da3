import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf } from "../../util/errors.js";
import { type Located, profileOf } from "./entries.js";
import {
  type ClusterEntry,
  type ContextEntry,
  type Kubeconfig,
  parseKubeconfig,
  type UserEntry,
} from "./kubeconfig-format.js";
import { clusterFault, overreach, userFault } from "./kubeconfig-rules.js";
import { looksLikeContent } from "./material.js";
import type { KubeconfigRights } from "./options.js";
import type { Profile } from "./profile.js";

interface Entries {
  cluster: ClusterEntry;
  user: UserEntry;
  context: ContextEntry;
}

type Named<K extends keyof Entries> = { name?: string | null } & { [Key in K]?: Entries[K] | null };

/** Kubeconfigs merged as kubectl merges them: the first to define a name wins. */
export class MergedKubeconfig {
  readonly #parts: readonly Located<Kubeconfig>[];
  readonly #name: string;
  readonly #rights: KubeconfigRights;

  private constructor(parts: Located<Kubeconfig>[], name: string, rights: KubeconfigRights) {
    this.#parts = parts;
    this.#name = name;
    this.#rights = rights;
  }

  static async fromFiles(paths: readonly string[]): Promise<MergedKubeconfig> {
    const parts = await Promise.all(paths.map(readPart));
    const name = `kubeconfig ${paths.join(", ")}`;
    return new MergedKubeconfig(parts, name, { programs: true, files: true });
  }

  static fromText(text: string | Uint8Array, rights: KubeconfigRights): MergedKubeconfig {
    const name = "kubeconfigText";
    return new MergedKubeconfig([{ entry: parseKubeconfig(text, name) }], name, rights);
  }

  get currentContext(): string | undefined {
    return this.#parts.map(({ entry }) => entry["current-context"]).find(Boolean) ?? undefined;
  }

  /** The profile of a context, by default the current one. */
  profile(contextName: string | undefined): Profile {
    const name = contextName || this.currentContext;
    if (name === undefined)
      throw new Error(`There is no current-context in ${this.#name}: set one, or pass \`context\``);
    const { entry: context } = this.#find("context", name);
    const cluster = this.#find("cluster", context.cluster ?? "");
    const user = context.user ? this.#find("user", context.user) : { entry: {} };

    const refuse = (what: string, { file }: Located<unknown>, fault: string | undefined): void => {
      if (fault) throw new Error(`${what} in ${file ?? this.#name} ${fault}`);
    };
    refuse(`Context "${name}"`, cluster, overreach(cluster.entry, user.entry, this.#rights));
    refuse(`Cluster "${context.cluster}"`, cluster, clusterFault(cluster.entry));
    refuse(`User "${context.user}"`, user, userFault(user.entry));
    return profileOf(cluster, user, context.namespace || undefined);
  }

  #find<K extends keyof Entries>(kind: K, name: string): Located<Entries[K]> {
    const all = this.#parts.flatMap(({ file, entry }) =>
      ((entry[`${kind}s`] ?? []) as Named<K>[]).map((named) => ({ file, named })),
    );
    const found = all.find(({ named }) => (named.name ?? "") === name);
    if (found) return { file: found.file, name, entry: found.named[kind] ?? {} };
    const known = all.map(({ named }) => named.name).join(", ") || "none";
    throw new Error(`There is no ${kind} "${name}" in ${this.#name}. It has: ${known}`);
  }
}

async function readPart(path: string): Promise<Located<Kubeconfig>> {
  const file = resolve(path);
  try {
    return { file, entry: parseKubeconfig(await readFile(file), file) };
  } catch (error) {
    if (looksLikeContent(path)) {
      throw new Error(
        "A kubeconfig's path was expected, but this looks like its content: pass that to connect() as kubeconfigText",
      );
    }
    const fault = messageOf(error);
    throw new Error(
      `Cannot read kubeconfig ${fault.startsWith(file) ? fault : `${file}: ${fault}`}`,
    );
  }
}
