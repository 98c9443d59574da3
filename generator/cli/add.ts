import { Command, Option } from "commander";
import type { ApiOptions } from "../scaffold/api.js";
import type { WebhookOptions } from "../scaffold/webhook.js";

function withKindOptions(command: Command): Command {
  return command
    .option("--group <group>", "the API group, such as shop.example.com")
    .option("--version <version>", "the API version, such as v1alpha1")
    .option("--kind <kind>", "the kind, such as Order");
}

/** Adds the flags that `init` and `add api` share. */
export function withApiOptions(command: Command): Command {
  return withKindOptions(command)
    .option("--plural <plural>", "the kind's plural, if it is irregular")
    .addOption(
      new Option("--scope <scope>", "Namespaced by default").choices(["Namespaced", "Cluster"]),
    )
    .addOption(
      new Option(
        "--crds <source...>",
        "start from these CRD files, folders, globs or URLs instead of types",
      ).conflicts(["plural", "scope"]),
    );
}

/** `kubeloom add api`, `add webhook` and `add helm`. */
export function addCommand(): Command {
  const api = withApiOptions(new Command("api"))
    .description("add a kind with its controller, or a version of a kind")
    .action(async (options: ApiOptions) => {
      const { addApi } = await import("../scaffold/add.js");
      console.log(await addApi(process.cwd(), options));
    });
  const webhook = withKindOptions(new Command("webhook"))
    .description("add webhooks for a kind: defaulting and validation, unless flags choose")
    .option("--defaulting", "edit objects as they are written")
    .option("--validation", "allow or deny writes")
    .option("--conversion", "convert between the kind's versions")
    .action(async (options: WebhookOptions) => {
      const { addWebhook } = await import("../scaffold/add.js");
      console.log(await addWebhook(process.cwd(), options));
    });
  const helm = new Command("helm").description("add a Helm chart, in chart/").action(async () => {
    const { addHelm } = await import("../scaffold/add.js");
    console.log(await addHelm(process.cwd()));
  });
  return new Command("add")
    .description("extend a project that init wrote")
    .addCommand(api)
    .addCommand(webhook)
    .addCommand(helm);
}
