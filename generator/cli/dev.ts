import { Command, Option } from "commander";
import { type ServerFlags, withServerOptions } from "./control-plane.js";
import { type ClusterFlags, withClusterOptions } from "./upgrade.js";

/** The flags of `kubeloom dev`. */
export interface DevFlags extends ServerFlags, ClusterFlags {
  cluster?: boolean;
}

/** `kubeloom dev`. */
export function devCommand(): Command {
  const command = new Command("dev")
    .description("run a project's operator on a throwaway apiserver, and again on each save")
    .usage("[options] [-- OPERATOR_FLAG...]")
    .argument("[flags...]", "the operator's own command line")
    .option("--no-workloads", "do not make workloads ready and Jobs complete");
  const cluster = new Option("--cluster", "use the current kubeconfig's cluster instead");
  withServerOptions(command).addOption(
    cluster.conflicts(["fake", "workloads", "controllerManager", "scheduler"]),
  );
  return withClusterOptions(command).action(async (args: string[], flags: DevFlags) => {
    const { runDev } = await import("../dev/run.js");
    await runDev(flags, args);
  });
}
