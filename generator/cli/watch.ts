import { readFileSync, statSync } from "node:fs";
import { basename, dirname, resolve, sep } from "node:path";
import { watch as watchFiles } from "chokidar";
import { InputError } from "../../runtime/manifests/index.js";
import { listOf } from "../config.js";
import { isGenerated, previousCrds } from "../output/previous.js";
import { withCluster } from "../sources/index.js";
import { isUrl } from "../sources/inputs.js";
import type { Plan } from "./load-config.js";
import { reportError } from "./report.js";

/** Editors save in several steps, and the watcher reports no second change within 50 ms of a first. */
const settleMs = 70;
const clusterPollMs = 2000;

const SOURCE = /\.(ya?ml|json|[cm]?ts)$/i;
const TEST = /\.(test|spec)\.[cm]?[jt]sx?$/;

/** Why a plan is run. */
export interface Round {
  /** The files that have changed since the last round. */
  readonly paths: readonly string[];
  /** False if the plan would generate what it did last time. */
  readonly hasNewSources: boolean;
  /** Aborts once another round is due, or the watch is ending. */
  readonly superseded: AbortSignal;
  /** Aborts once the watch is ending. */
  readonly stopping: AbortSignal;
}

/** Options of `watch`. */
export interface WatchOptions {
  /** More files and folders to watch, and a test for the names of the files in them that count. */
  readonly also?: readonly { readonly path: string; readonly names: RegExp }[];
  readonly report?: (error: unknown) => void;
}

type OnChange = (path: string | undefined, isSource: boolean) => void;

/** Runs a plan, and again whenever its config file, its files or its cluster change, until a signal ends it. */
export async function watch(
  configFile: string | undefined,
  load: () => Promise<Plan>,
  run: (plan: Plan, round: Round) => Promise<void>,
  { also = [], report = reportError }: WatchOptions = {},
): Promise<void> {
  let plan = await load();
  let wake = (): void => {};
  let isStale = true;
  let hasNewSources = true;
  let configChanged = false;
  let timer: NodeJS.Timeout | undefined;
  let current = new AbortController();
  const stopping = new AbortController();
  const paths = new Set<string>();
  const changed: OnChange = (path, isSource) => {
    configChanged ||= path !== undefined && path === configFile;
    hasNewSources ||= isSource;
    if (path) paths.add(path);
    current.abort();
    isStale = false;
    clearTimeout(timer);
    timer = setTimeout(() => {
      isStale = true;
      wake();
    }, settleMs);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      current.abort();
      stopping.abort();
      wake();
    });
  }

  let stopWatching = await watchPlan(plan, configFile, changed, { also, report });
  while (!stopping.signal.aborted) {
    if (!isStale) {
      await new Promise<void>((resolve) => (wake = resolve));
      continue;
    }
    isStale = false;
    current = new AbortController();
    try {
      if (configChanged) {
        const next = await load();
        const stopPrevious = stopWatching;
        stopWatching = await watchPlan(next, configFile, changed, { also, report });
        await stopPrevious();
        [plan, configChanged] = [next, false];
      }
      const round = { paths: [...paths], hasNewSources };
      paths.clear();
      hasNewSources = false;
      await run(plan, { ...round, superseded: current.signal, stopping: stopping.signal });
    } catch (error) {
      report(error);
    }
  }
  clearTimeout(timer);
  await stopWatching();
}

/** Reports changes to a plan's sources. Resolves, once it is watching, to the function that stops it. */
async function watchPlan(
  { configs, cwd }: Plan,
  configFile: string | undefined,
  changed: OnChange,
  { also, report }: Required<WatchOptions>,
): Promise<() => Promise<void>> {
  const sources = configs.flatMap(({ crds, openapi, types }) =>
    [crds, openapi, types].flatMap(listOf),
  );
  if (sources.includes("-"))
    throw new InputError("--watch cannot read standard input twice; give files instead");
  const local = sources.filter((source) => !isUrl(source)).map((source) => fixedPart(source, cwd));
  const roots = configFile ? [...local, configFile] : local;
  const outputs = configs.flatMap(({ out }) => resolve(cwd, out));

  const isWithin = (path: string, folder: string): boolean =>
    (path + sep).startsWith(folder.replace(/[\\/]?$/, sep));
  const isBelow = (path: string, root: string): boolean =>
    isWithin(path, root) &&
    !/[\\/](\.|node_modules\b)/.test(path.slice(root.length)) &&
    !outputs.some((out) => isWithin(path, out) && !isWithin(root, out));
  const counts = (path: string, root: string, names: RegExp): boolean =>
    isBelow(path, root) && (path === root || (names.test(basename(path)) && !TEST.test(path)));
  const isOutput = outputTest(
    configs.flatMap(({ crdsOut }) => (crdsOut ? resolve(cwd, crdsOut) : [])),
  );
  const all = [...roots, ...also.map(({ path }) => path)];
  // Watching from above also sees a file that is replaced, and a folder that is removed and made again.
  const watcher = watchFiles(all.map(existingParent), {
    ignoreInitial: true,
    ignored: (path) => !all.some((root) => isBelow(path, root) || isWithin(root, path)),
  });
  watcher.on("error", report).on("all", (event, path) => {
    const isSource = roots.some((root) => counts(path, root, SOURCE));
    const matters = isSource || also.some(({ path: root, names }) => counts(path, root, names));
    // The files of a new folder are reported too.
    if (matters && event !== "addDir" && !isOutput(path)) changed(path, isSource);
  });
  if (all.length > 0) await new Promise<void>((resolve) => watcher.once("ready", resolve));

  // A cluster has no watch for its APIs, but the hashes in its OpenAPI index change with them.
  const clusters = configs.filter(({ cluster }) => cluster);
  const stateOfClusters = (): Promise<string> =>
    Promise.all(
      clusters.map((config) => withCluster(config, cwd, (reader) => reader.targets())),
    ).then(JSON.stringify, () => "");
  let state = await stateOfClusters();
  const poll = setInterval(async () => {
    const current = await stateOfClusters();
    if (current !== state) changed(undefined, true);
    state = current;
  }, clusterPollMs);

  return async () => {
    clearInterval(poll);
    await watcher.close();
  };
}

/** Tells the files that kubeloom writes among the user's CRDs, also once they have been removed. */
function outputTest(folders: readonly string[]): (path: string) => boolean {
  const known = new Set(
    folders.flatMap((folder) => previousCrds(folder).map((name) => resolve(folder, name))),
  );
  return (path) => {
    const name = basename(path);
    if (!folders.includes(dirname(path)) && name !== "kustomization.yaml") return false;
    try {
      known[isGenerated(name, readFileSync(path, "utf8")) ? "add" : "delete"](path);
    } catch {
      // It is gone, so what it was decides.
    }
    return known.has(path);
  };
}

const exists = (path: string): boolean => statSync(path, { throwIfNoEntry: false }) !== undefined;

/** The folder above a glob's first wildcard, or the path itself. */
function fixedPart(source: string, cwd: string): string {
  const path = resolve(cwd, source);
  return exists(path) ? path : resolve(cwd, source.replace(/[^\\/]*[*?[{(].*$/, ""));
}

function existingParent(path: string): string {
  const parent = dirname(path);
  return exists(parent) ? parent : existingParent(parent);
}
