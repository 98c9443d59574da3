import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { InputError, parseManifests } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import { isObject } from "../../runtime/util/json.js";
import { checkConfig } from "../check-config.js";
import { type Config, defineConfig } from "../config.js";
import { displayPath, isUrl } from "../sources/inputs.js";
import type { GenerateFlags } from "./generate.js";

/** What to run: each config, with the folder that its paths start from. */
export interface Plan {
  readonly configs: readonly Config[];
  readonly cwd: string;
}

const configNames = ["ts", "mts", "cts", "js", "mjs", "cjs", "json"].map(
  (ending) => `kubeloom.config.${ending}`,
);

const namesSource = ({ crds, openapi, cluster, types }: GenerateFlags): boolean =>
  Boolean(crds ?? openapi ?? cluster ?? types);

/** The config file that a run uses. Flags that name both a source and `--out` stand alone. */
export function findConfigFile(flags: GenerateFlags, folder = "."): string | undefined {
  if (flags.config === undefined) {
    const found =
      namesSource(flags) && flags.out
        ? []
        : configNames.filter((name) => existsSync(resolve(folder, name)));
    if (found.length > 1)
      throw new InputError(`there are both ${found.join(" and ")}; choose one with --config`);
    return found[0] && resolve(folder, found[0]);
  }
  if (!existsSync(flags.config)) throw new InputError(`${flags.config}: no such file`);
  return resolve(flags.config);
}

/** Combines flags with a config file. A flag wins, and a source flag replaces all of the file's sources. */
export async function loadPlan(flags: GenerateFlags, file: string | undefined): Promise<Plan> {
  const { group, config: _file, check: _check, watch: _watch, ...rest } = flags;
  const given = { ...rest, ...(group && { groups: group }) };
  if (file === undefined) {
    if (Object.keys(given).length === 0) {
      throw new InputError(
        "there is no kubeloom.config.ts here; write one, or give a source and a folder, as in " +
          "`kubeloom generate --crds crds/ --out src/generated`",
      );
    }
    checkConfig(given);
    return { configs: [given], cwd: process.cwd() };
  }

  const where = `${displayPath(file)}: `;
  const loaded = [await importConfig(file, where)].flat();
  if (loaded.length === 0) throw new InputError(`${where}the list of configs is empty`);
  if (loaded.length > 1 && (namesSource(flags) || flags.out)) {
    throw new InputError(
      `${where}it holds several configs, so a source flag and --out only work together`,
    );
  }
  const sources = { crds: undefined, openapi: undefined, cluster: undefined, types: undefined };
  const configs = loaded.map((config) => {
    if (!isObject(config)) throw new InputError(`${where}a config must be an object`);
    const own = {
      ...(config as Partial<Config>),
      ...(namesSource(flags) && sources),
      ...fromFolder(dirname(file), given),
    };
    if (namesSource(flags) && !flags.types && !flags.crdsOut) delete own.crdsOut;
    if (namesSource(flags) && !flags.cluster) own.context = own.kubeconfig = undefined;
    checkConfig(own, where);
    return own;
  });
  const outs = configs.map(({ out }) => resolve(dirname(file), out));
  if (new Set(outs).size < outs.length)
    throw new InputError(`${where}two configs have the same out; give each its own`);
  return { configs, cwd: dirname(file) };
}

/** Restates the paths of flags from a config's folder. In an absolute one, `app (2)` would be a glob. */
function fromFolder(folder: string, flags: Partial<Config>): Partial<Config> {
  const restate = (path: string): string =>
    path === "-" || isUrl(path) ? path : relative(folder, path).replaceAll(sep, "/") || ".";
  const result = { ...flags };
  for (const key of ["out", "types", "crdsOut", "kubeconfig"] as const)
    if (flags[key]) result[key] = restate(flags[key]);
  for (const key of ["crds", "openapi"] as const)
    if (flags[key]) result[key] = [flags[key]].flat().map(restate);
  return result;
}

async function importConfig(file: string, where: string): Promise<unknown> {
  const source = readFileSync(file, "utf8");
  if (file.endsWith(".json"))
    return parseManifests(source, displayPath(file)).map(({ object }) => object);
  const { createJiti } = await import("jiti");
  const jiti = createJiti(file, {
    moduleCache: false,
    // The config then loads at once, and also where the command runs through npx with nothing installed.
    virtualModules: { "kubeloom/generator": { defineConfig } },
  });
  try {
    // Node's own loader would give a watch the first version of the file for ever.
    const module = await jiti.evalModule(source, {
      filename: file,
      async: true,
      forceTranspile: true,
    });
    return (module as { default?: unknown }).default ?? module;
  } catch (error) {
    throw new InputError(where + messageOf(error), { cause: error });
  }
}
