import { Command, InvalidArgumentError, Option } from "commander";

/** The flags that choose a cluster. */
export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
}

/** The flags of `kubeloom diff-crds`. */
export interface DiffFlags extends ClusterFlags {
  cluster?: boolean;
  lastTag?: boolean;
  revision?: string;
  strict?: boolean;
}

/** The flags of `kubeloom migrate`. */
export interface MigrateFlags extends ClusterFlags {
  allowLoss?: boolean;
}

/** An unset shell variable must not stand for whichever cluster is current. */
function notEmpty(value: string): string {
  if (value === "") throw new InvalidArgumentError("It is empty.");
  return value;
}

/** Adds the flags that choose a cluster. */
export function withClusterOptions(command: Command): Command {
  return command
    .option("--context <name>", "the cluster's kubeconfig context", notEmpty)
    .option("--kubeconfig <file>", "the cluster's kubeconfig file", notEmpty);
}

/** `kubeloom diff-crds`. */
export function diffCrdsCommand(): Command {
  const command = new Command("diff-crds")
    .description("name the changes to CRDs that could break objects or clients, and fail on any")
    .usage("[options] [OLD] NEW")
    .argument("<sources...>", 'OLD and NEW: each a file, a folder, a glob, a URL or "-"')
    .option("--cluster", "in place of OLD: a cluster's CRDs, and check its objects too")
    .addOption(
      new Option("--last-tag", "in place of OLD: NEW at the last git tag").conflicts("cluster"),
    )
    .addOption(
      new Option("--revision <revision>", "in place of OLD: NEW at this git revision").conflicts([
        "cluster",
        "lastTag",
      ]),
    )
    .option("--strict", "fail on warnings too");
  return withClusterOptions(command).action(async (sources: string[], flags: DiffFlags) => {
    const { runDiffCrds } = await import("./run-diff-crds.js");
    await runDiffCrds(sources, flags);
  });
}

/** `kubeloom migrate`. */
export function migrateCommand(): Command {
  const command = new Command("migrate")
    .description("rewrite a CRD's objects at its storage version, so that old versions can go")
    .argument("<crd>", "the CRD's name, such as orders.shop.example.com")
    .option("--allow-loss", "also rewrite objects that would, or might, lose a field");
  return withClusterOptions(command).action(async (name: string, flags: MigrateFlags) => {
    const { runMigrate } = await import("./run-migrate.js");
    await runMigrate(name, flags);
  });
}
