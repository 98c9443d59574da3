import { statSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { watch as watchFiles } from "chokidar";
import { InputError } from "../../runtime/manifests/index.js";
import { listOf } from "../config.js";
import { withCluster } from "../sources/index.js";
import { isUrl } from "../sources/inputs.js";
import type { Plan } from "./load-config.js";
import { reportError } from "./report.js";

/** Editors save in several steps, and the watcher reports no second change within 50 ms of a first. */
const settleMs = 70;
const clusterPollMs = 2000;

/** Runs a plan, and again whenever its config file, its files or its cluster change, until a signal ends it. */
export async function watch(
  configFile: string | undefined,
  load: () => Promise<Plan>,
  run: (plan: Plan) => Promise<void>,
): Promise<void> {
  let plan = await load();
  let wake = (): void => {};
  let isStale = true;
  let isStopping = false;
  let configChanged = false;
  let timer: NodeJS.Timeout | undefined;
  const changed = (path?: string): void => {
    configChanged ||= path !== undefined && path === configFile;
    clearTimeout(timer);
    timer = setTimeout(() => {
      isStale = true;
      wake();
    }, settleMs);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      isStopping = true;
      wake();
    });
  }

  let stopWatching = await watchPlan(plan, configFile, changed);
  while (!isStopping) {
    if (!isStale) {
      await new Promise<void>((resolve) => (wake = resolve));
      continue;
    }
    isStale = false;
    try {
      if (configChanged) {
        const next = await load();
        const stopPrevious = stopWatching;
        stopWatching = await watchPlan(next, configFile, changed);
        await stopPrevious();
        [plan, configChanged] = [next, false];
      }
      await run(plan);
    } catch (error) {
      reportError(error);
    }
  }
  clearTimeout(timer);
  await stopWatching();
}

/** Reports changes to a plan's sources. Resolves, once it is watching, to the function that stops it. */
async function watchPlan(
  { configs, cwd }: Plan,
  configFile: string | undefined,
  changed: (path?: string) => void,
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
  const isSource = (path: string): boolean =>
    roots.some(
      (root) =>
        isWithin(path, root) &&
        !/[\\/](\.|node_modules\b)/.test(path.slice(root.length)) &&
        !outputs.some((out) => isWithin(path, out) && !isWithin(root, out)),
    );
  // Watching from above also sees a file that is replaced, and a folder that is removed and made again.
  const watcher = watchFiles(roots.map(existingParent), {
    ignoreInitial: true,
    ignored: (path) => !isSource(path) && !roots.some((root) => isWithin(root, path)),
  });
  watcher.on("error", reportError).on("all", (_, path) => {
    if (isSource(path) && (roots.includes(path) || /\.(ya?ml|json|[cm]?ts)$/i.test(path)))
      changed(path);
  });
  if (roots.length > 0) await new Promise<void>((resolve) => watcher.once("ready", resolve));

  // A cluster has no watch for its APIs, but the hashes in its OpenAPI index change with them.
  const clusters = configs.filter(({ cluster }) => cluster);
  const stateOfClusters = (): Promise<string> =>
    Promise.all(
      clusters.map((config) => withCluster(config, cwd, (reader) => reader.targets())),
    ).then(JSON.stringify, () => "");
  let state = await stateOfClusters();
  const poll = setInterval(async () => {
    const current = await stateOfClusters();
    if (current !== state) changed();
    state = current;
  }, clusterPollMs);

  return async () => {
    clearInterval(poll);
    await watcher.close();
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
