import { Command, Option } from "commander";
import type { InitOptions } from "../scaffold/init.js";
import { withApiOptions } from "./add.js";

/** `kubeloom init`. */
export function initCommand(): Command {
  return withApiOptions(new Command("init"))
    .description("write a new operator project")
    .argument("<folder>", "where the project goes; no file there is overwritten")
    .option("--name <name>", "names the operator, its image and its roles; the folder by default")
    .addOption(
      new Option(
        "--from-chart <chart>",
        "run this Helm chart, a folder or a .tgz, for each object of the kind",
      ).conflicts(["crds", "scope"]),
    )
    .option("--helm", "write a Helm chart too")
    .option(
      "--kubeloom <source>",
      "a tarball, git URL or version to depend on; by default a copy of this one, in vendor/",
    )
    .action(async (folder: string, options: InitOptions) => {
      const { init } = await import("../scaffold/init.js");
      console.log(await init(folder, options));
    });
}
