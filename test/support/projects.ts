import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.js";

/** The variables with which a project's operator runs on this checkout's source. */
export const fromSource = { NODE_OPTIONS: "--conditions=kubeloom-source" };

/** Lets the projects below a folder run with no `npm install`, given `fromSource`. */
export function linkPackages(folder: string): void {
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules/kubeloom"));
  symlinkSync(join(root, "node_modules/tsx"), join(folder, "node_modules/tsx"));
}
