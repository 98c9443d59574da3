import { InputError } from "../../runtime/manifests/index.js";
import { Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { exportLine } from "../cli/control-plane.js";
import type { DevFlags } from "../cli/dev.js";
import { findConfigFile, loadPlan, type Plan } from "../cli/load-config.js";
import { watch } from "../cli/watch.js";
import { loaderOf } from "../local/process.js";
import { findRoot } from "../scaffold/layout.js";
import { namespaceOf } from "../scaffold/manifests/index.js";
import { clusterTarget } from "./cluster.js";
import { Log } from "./log.js";
import { Loop, watchedIn } from "./loop.js";
import { fakeTarget, realTarget, type Target } from "./targets.js";

/** Runs `kubeloom dev` until a signal ends it. */
export async function runDev(flags: DevFlags, args: readonly string[]): Promise<void> {
  const { cluster, kubeconfig, context, fake, ...server } = flags;
  if (!cluster && (kubeconfig ?? context) !== undefined)
    throw new InputError("--kubeconfig and --context choose a cluster; add --cluster to use it");
  // What no save can mend fails now, before a server starts.
  const root = findRoot(process.cwd());
  loaderOf(root);
  const configFile = findConfigFile({}, root);
  await loadPlan({}, configFile);

  const log = new Log(root);
  async function load(): Promise<Plan> {
    const { configs, cwd } = await loadPlan({}, configFile);
    const ambient = configs.filter((config) => !cluster && config.cluster && !config.kubeconfig);
    for (const { out } of ambient)
      log.say("warn", `${out} comes from your own cluster, so only \`npm run codegen\` updates it`);
    return { configs: configs.filter((config) => !ambient.includes(config)), cwd };
  }
  const sandbox = new Sandbox();
  let target: Target | undefined;
  let loop: Loop | undefined;
  try {
    target = await (cluster
      ? clusterTarget(flags, namespaceOf(root), log)
      : fake
        ? fakeTarget(server, root, sandbox, log)
        : realTarget(server));
    log.say("dev", target.summary);
    if (target.kubeconfigPath) {
      log.say(
        "dev",
        "Ctrl-C stops it and removes its data. For kubectl, run this in another terminal:",
      );
      process.stdout.write(`${exportLine(target.kubeconfigPath)}\n`);
      // Whatever of the project's code connects by itself must not reach the user's cluster.
      process.env.KUBECONFIG = target.kubeconfigPath;
    }
    loop = new Loop({ root, target, sandbox, log, args });
    await watch(configFile, load, loop.round, { also: watchedIn(root), report: log.failure });
  } finally {
    await loop?.close();
    await Promise.all([target?.stop(), sandbox.close()]);
  }
  // A round that was cut short may still be polling, and on the fake a handler may have left a timer.
  process.exit(0);
}
