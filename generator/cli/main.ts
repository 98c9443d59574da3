#!/usr/bin/env node
import module from "node:module";
import { Command } from "commander";
import { addCommand } from "./add.js";
import { bundleCommand } from "./bundle.js";
import { controlPlaneCommand } from "./control-plane.js";
import { devCommand } from "./dev.js";
import { generateCommand } from "./generate.js";
import { initCommand } from "./init.js";
import { manifestsCommand } from "./manifests.js";
import { reportError } from "./report.js";
import { scoreCommand } from "./score.js";
import { diffCrdsCommand, migrateCommand } from "./upgrade.js";

// Node 22 and later can keep the compiled form of the two compilers that generating loads.
(module as { enableCompileCache?: () => void }).enableCompileCache?.();

const { version, description } = module.createRequire(import.meta.url)("kubeloom/package.json") as {
  version: string;
  description: string;
};

// A command's file imports what it needs when it runs, so that --help is instant.
const program = new Command("kubeloom")
  .description(description)
  .version(version)
  // Leaves a --version after a command's name to that command.
  .enablePositionalOptions()
  .addCommand(initCommand())
  .addCommand(addCommand())
  .addCommand(devCommand())
  .addCommand(generateCommand())
  .addCommand(manifestsCommand())
  .addCommand(diffCrdsCommand())
  .addCommand(migrateCommand())
  .addCommand(bundleCommand())
  .addCommand(scoreCommand())
  .addCommand(controlPlaneCommand());

try {
  await program.parseAsync();
} catch (error) {
  reportError(error);
  process.exitCode = 1;
}
