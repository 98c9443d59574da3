import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { ownFolder } from "../own-package.js";

/** What stands for what. Templates are working files about a `Widget` of `my-operator`. */
export type Substitutions = Readonly<Record<string, string>>;

const folder = join(ownFolder, "generator/scaffold/templates");

/** A template's text. Substitutions are made in one pass, so a value is never taken for a key. */
export function render(template: string, substitutions: Substitutions = {}): string {
  const text = readFileSync(join(folder, template), "utf8");
  const keys = Object.keys(substitutions).sort((a, b) => b.length - a.length);
  if (keys.length === 0) return text;
  const pattern = keys.map((key) => key.replace(/\W/g, "\\$&")).join("|");
  return text.replace(new RegExp(pattern, "g"), (key) => substitutions[key]!);
}

/** All the templates in a folder, by the paths that they have in a project. */
export function renderFolder(name: string, substitutions?: Substitutions): Map<string, string> {
  return new Map(
    globSync("**", { cwd: join(folder, name) })
      .sort()
      // npm leaves a file named .gitignore out of a package.
      .map((file) => [file.replace(/^dot\./, "."), render(join(name, file), substitutions)]),
  );
}
