#!/usr/bin/env node
import module from "node:module";
import { Command } from "commander";
import { generateCommand } from "./generate.js";
import { reportError } from "./report.js";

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
  .addCommand(generateCommand());

try {
  await program.parseAsync();
} catch (error) {
  reportError(error);
  process.exitCode = 1;
}
