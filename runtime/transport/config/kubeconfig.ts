import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { type Manifest, parseManifests } from "../../meta/reading/parse.js";
import { messageOf } from "../../util/errors.js";
import { fieldPath, type Fields, isObject } from "../../util/json.js";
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

/** The paths of the names, credentials and arguments, which must be text. */
const TEXT_FIELD =
  /^current-context$|\.(name|cluster|user|namespace|token|username|password|as|as-uid|value)$|\.(args|as-groups|as-user-extra|config)\b/;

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
  return profileOf(
    cluster,
    context.user ? find("user", context.user) : { entry: {} },
    context.namespace,
  );
}

async function readConfigFile(path: string): Promise<ConfigFile> {
  const file = resolve(path);
  let document: Manifest | undefined;
  let fault: string | undefined;
  try {
    [document] = parseManifests(await readFile(file), file);
    fault = document && unquotedText(document, document.object, []);
  } catch (error) {
    // The parser names an alias that it cannot find, which may be a password that begins with `*`.
    fault = messageOf(error).replace(/( alias) ".*/s, "$1");
  }
  if (fault === undefined) return { file, content: document?.object ?? {} };
  throw new Error(`Cannot read kubeconfig ${fault.startsWith(file) ? fault : `${file}: ${fault}`}`);
}

/** Finds text that YAML took for a number or a boolean. kubectl refuses it too: `007` has become 7. */
function unquotedText(
  document: Manifest,
  value: unknown,
  path: (string | number)[],
): string | undefined {
  if (["number", "bigint", "boolean"].includes(typeof value)) {
    if (!TEXT_FIELD.test(fieldPath(path))) return undefined;
    return `${document.placeOf(path)}: ${fieldPath(path)} must be text; put it in quotes`;
  }
  if (typeof value !== "object" || value === null || path.at(-1) === "extensions") return undefined;
  return Object.entries(value)
    .map(([key, part]) =>
      unquotedText(document, part, [...path, Array.isArray(value) ? Number(key) : key]),
    )
    .find(Boolean);
}
