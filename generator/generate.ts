import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../runtime/manifests/index.js";
import { apiVersionOf } from "../runtime/meta/resource.js";
import { checkConfig, runSettings } from "./check-config.js";
import type { Config } from "./config.js";
import {
  type Api,
  compareGroupVersions,
  folderOf,
  groupBy,
  groupName,
  modulesOf,
} from "./model.js";
import {
  headerOf,
  type KeptModule,
  previousCrds,
  previousGroup,
  previousModules,
} from "./output/previous.js";
import { applyChanges, type Output, planChanges } from "./output/writer.js";
import { readSources } from "./sources/index.js";
import { displayPath } from "./sources/inputs.js";

/** A config, and how to run it. */
export interface GenerateOptions extends Config {
  /** Write nothing; only report what would change. */
  check?: boolean | undefined;
  /** The folder that relative paths start from. The working folder by default. */
  cwd?: string | undefined;
  /** Called with what the run is doing now. */
  onProgress?: ((activity: string) => void) | undefined;
}

/** What a run did or, with `check`, would do. Paths are absolute. */
export interface GenerateResult {
  /** How many kinds were generated, counting each version. */
  kinds: number;
  /** The `apiVersion` of each folder that was generated. */
  groupVersions: string[];
  /** The files that were new or different. */
  written: string[];
  /** The generated files that are no longer needed. */
  removed: string[];
  /** The files that were up to date. */
  unchanged: string[];
  /** What the user should know: groups that were unavailable, accessors that took a longer name. */
  notes: string[];
}

/** Generates clients, informers and fakes. A failure rejects and leaves the output as it was. */
export async function generate(options: GenerateOptions): Promise<GenerateResult> {
  checkConfig(options, "", runSettings);
  const { check, cwd = process.cwd(), onProgress: progress = () => {}, ...config } = options;
  const out = outputFolder(cwd, config.out);
  const { api, crdFiles } = await readSources(config, cwd, progress);
  const { kept, notes } = keepUnavailable(api, out);
  const modules = modulesOf(
    api.resources.filter(({ group }) => !kept.some((module) => module.group === group)),
  );
  if (modules.length + kept.length === 0) throw new InputError(notes.join("\n"));

  progress("Generating");
  // These take a while to load, and bad input should fail before that.
  const [{ cachedEmit }, { outputFormatter }] = await Promise.all([
    import("./emit/cached-emit.js"),
    import("./emit/format.js"),
  ]);
  const { aliases = {}, importExtension = "js" } = config;
  const { definitions } = api;
  const emitted = await cachedEmit(out, { modules, definitions, kept, aliases, importExtension });

  const formatFile = outputFormatter();
  async function output(
    folder: string,
    sources: ReadonlyMap<string, string>,
    previous: string[],
  ): Promise<Output> {
    let done = 0;
    // At once, because prettier looks for its config in each folder, which is mostly waiting.
    const files = await Promise.all(
      [...sources].map(async ([file, source]) => {
        const text = await formatFile(join(folder, file), `${headerOf(file)}\n\n${source}`);
        progress(`Formatted ${file} (${++done} of ${sources.size})`);
        return [file, text] as const;
      }),
    );
    return { folder, files: new Map(files), previous };
  }
  const isKept = (file: string): boolean =>
    kept.some(({ group }) => file.startsWith(folderOf({ group, version: "" })));
  const outputs = [
    await output(
      out,
      new Map(emitted.sources),
      previousModules(out).filter((file) => !isKept(file)),
    ),
  ];
  if (config.crdsOut) {
    const crdsOut = outputFolder(cwd, config.crdsOut);
    outputs.push(await output(crdsOut, crdFiles, previousCrds(crdsOut)));
  }

  const changes = outputs.flatMap(planChanges);
  if (!check) applyChanges(changes);
  const changed = new Set(changes.map(({ path }) => path));
  const paths = outputs.flatMap(({ folder, files }) =>
    [...files.keys()].map((file) => join(folder, file)),
  );
  return {
    kinds: modules.flatMap(({ resources }) => resources).length,
    groupVersions: modules.map(apiVersionOf),
    written: paths.filter((path) => changed.has(path)),
    removed: changes.filter(({ text }) => text === undefined).map(({ path }) => path),
    unchanged: paths.filter((path) => !changed.has(path)),
    notes: [...api.notes, ...notes, ...emitted.notes],
  };
}

function outputFolder(cwd: string, given: string): string {
  const folder = resolve(cwd, given);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new InputError(`${displayPath(folder)} is a file; the output needs a folder`);
  }
  return folder;
}

/** Finds the earlier output of unavailable groups. A group is kept whole, as its versions share types. */
function keepUnavailable(
  { unavailable }: Api,
  out: string,
): { kept: KeptModule[]; notes: string[] } {
  const kept: KeptModule[] = [];
  const notes: string[] = [];
  for (const [group, versions] of groupBy(
    unavailable.toSorted(compareGroupVersions),
    ({ group }) => group,
  )) {
    const previous = previousGroup(out, group);
    const keeps = previous.some((module) =>
      versions.some(({ version }) => version === module.version),
    );
    if (keeps) kept.push(...previous);
    const outcome = keeps
      ? `what was generated for ${groupName(group)} before is kept`
      : "it is left out";
    for (const each of versions)
      notes.push(`${apiVersionOf(each)} is unavailable (${each.reason}); ${outcome}`);
  }
  return { kept, notes };
}
