import { spawnSync } from "node:child_process";
import { join } from "node:path";

/** Why helm cannot run, if it cannot. */
export const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";

/** A chart with a password, a hook, a cluster-scoped object and the usual ways to inject more. */
export const shopChart = join(import.meta.dirname, "fixtures/shop");
