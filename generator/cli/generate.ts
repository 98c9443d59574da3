import { Command, Option } from "commander";
import type { Config } from "../config.js";

/** The flags of `kubeloom generate`. */
export interface GenerateFlags extends Omit<Partial<Config>, "groups" | "aliases"> {
  group?: string[];
  config?: string;
  check?: boolean;
  watch?: boolean;
}

/** `kubeloom generate`. */
export function generateCommand(): Command {
  return new Command("generate")
    .description("generate types, clients, informers and fakes")
    .option("--crds <source...>", 'CRD files, folders, globs or URLs; "-" is standard input')
    .option("--openapi <source...>", "saved /openapi/v3 documents")
    .option("--cluster", "read a live cluster")
    .option("--context <name>", "the kubeconfig context for --cluster")
    .option("--kubeconfig <file>", "the kubeconfig file for --cluster")
    .option("--types <folder>", "TypeScript types with markers")
    .option("--group <glob...>", 'only these groups; "core" is the core group, and "!" excludes')
    .option("--out <folder>", "where the code goes")
    .option("--crds-out <folder>", "where the CRDs of --types go")
    .addOption(
      new Option(
        "--import-extension <ending>",
        "js for nodenext (the default), ts for Node's type stripping, none for bundlers",
      ).choices(["js", "ts", "none"]),
    )
    .option("--config <file>", "the config file; kubeloom.config.* by default")
    .addOption(
      new Option("--check", "write nothing; list stale files and fail if there are any").conflicts(
        "watch",
      ),
    )
    .option("--watch", "generate again whenever a source changes")
    .action(async (flags: GenerateFlags) => {
      const { runGenerate } = await import("./run-generate.js");
      await runGenerate(flags);
    });
}
