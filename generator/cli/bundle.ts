import { Command } from "commander";
import type { BundleOptions } from "../olm/index.js";

/** `kubeloom bundle`. */
export function bundleCommand(): Command {
  return new Command("bundle")
    .description("write a project's bundle for Operator Lifecycle Manager into bundle/")
    .requiredOption("--version <version>", "this release, such as 0.1.0")
    .requiredOption("--image <image>", "the operator's image, as a cluster pulls it")
    .option("--replaces <version>", "the release that it upgrades; by default the one in bundle/")
    .option("--no-replaces", "upgrade no release")
    .option("--skip-range <range>", 'releases that may upgrade straight to it, such as "<0.3.0"')
    .option("--channels <names>", "its channels, with commas between them")
    .option("--default-channel <name>", "the channel of a Subscription that names none")
    .option("--check", "write nothing; list stale files and fail if there are any")
    .action(async (options: BundleOptions) => {
      const { writeBundle } = await import("../olm/index.js");
      console.log(await writeBundle(process.cwd(), options));
    });
}
