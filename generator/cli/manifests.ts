import { Command } from "commander";

/** `kubeloom manifests`. */
export function manifestsCommand(): Command {
  return new Command("manifests")
    .description("derive a project's RBAC and webhook manifests from its src/operator.ts")
    .option("--check", "write nothing; list stale files and fail if there are any")
    .action(async ({ check = false }: { check?: boolean }) => {
      const { updateManifests } = await import("../scaffold/manifests/index.js");
      console.log(await updateManifests(process.cwd(), check));
    });
}
