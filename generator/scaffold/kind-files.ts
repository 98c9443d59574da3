import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { InputError } from "../../runtime/manifests/index.js";
import { type ApiResource, folderOf } from "../model.js";
import { exportName } from "../names/module.js";
import { reservedWords } from "../names/scope.js";
import { camelCase, identifier } from "../names/words.js";
import { previousCrds } from "../output/previous.js";
import { withExport } from "./edits.js";
import { layout } from "./layout.js";
import { kebabCase, type KindName } from "./names.js";
import type { Project } from "./project.js";
import { render, type Substitutions } from "./templates.js";

/** What a kind's files are named after: the kind and, where that is not enough, its group. */
export function stemOf({ group, kind }: KindName, all: readonly KindName[]): string {
  const stem = kebabCase(kind);
  const rivals = all.filter((other) => other.group !== group && kebabCase(other.kind) === stem);
  if (rivals.length === 0 && stem !== "index") return stem;
  const [label] = group.split(".");
  const isShared = rivals.some((other) => other.group.startsWith(`${label}.`));
  return `${kebabCase(isShared ? group : label!)}-${stem}`;
}

/** Whether a project has the file that `add api` writes for a kind's controller. */
export function hasController(project: Project, kind: KindName, all: readonly KindName[]): boolean {
  return existsSync(project.path(`${layout.controllers}/${stemOf(kind, all)}.ts`));
}

/** The kinds that a project defines as types or, failing that, controls. The rest may be others' that it only reads. */
export function ownKinds(project: Project, all: readonly ApiResource[]): readonly ApiResource[] {
  const { crdsOut } = project.config;
  const generated = crdsOut ? previousCrds(project.path(crdsOut)) : [];
  const defined = all.filter(({ group, plural }) => generated.includes(`${group}_${plural}.yaml`));
  const controlled = all.filter((kind) => hasController(project, kind, all));
  return [defined, controlled].find((kinds) => kinds.length > 0) ?? all;
}

/** Writes a controller, a webhook or a test for a resource from a template. */
export async function createFor(
  project: Project,
  resource: ApiResource,
  file: string,
  template: string,
  more: Substitutions,
): Promise<void> {
  const variable = camelCase(resource.kind);
  const inUse = [...reservedWords, ...render(template).split(/\W+/)];
  const module = join(project.config.out, folderOf(resource), "index.ts");
  const substitutions = {
    "../generated/example.com/v1/index.js": project.specifier(file, module),
    "api.widgets": `api.${exportName(resource)}`,
    Widget: resource.kind,
    widget: variable !== "widget" && inUse.includes(variable) ? "object" : variable,
    "my-operator": project.name,
  };
  await project.create(file, render(template, { ...substitutions, ...more }));
}

/** Adds a new module to the list of controllers or of webhooks. */
export function register(project: Project, list: "controllers" | "webhooks", stem: string): void {
  const index = `${layout[list]}/index.ts`;
  const [name, argument] = list === "controllers" ? ["setup", "manager"] : ["register", "webhooks"];
  const imported = new RegExp(`["']\\.[./]*/${list}(/index(\\.[jt]s)?)?["']`);
  const isUsed = globSync("src/**/*.ts", { cwd: project.root, ignore: "**/*.test.ts" }).some(
    (file) => imported.test(readFileSync(project.path(file), "utf8")),
  );
  if (!isUsed || !existsSync(project.path(index))) {
    throw new InputError(
      `new ${list} are listed in ${index}, which is missing or not imported. Keep it (\`export {};\` ` +
        `will do), put these lines in ${layout.operator}, and run this again:\n` +
        `  import * as added from "./${list}/index.js";\n` +
        `  for (const ${name} of Object.values(added)) ${name}(${argument});`,
    );
  }
  const alias = identifier(camelCase(list === "controllers" ? `${stem}-controller` : stem));
  project.edit(index, (text) => withExport(text, name, alias, `./${stem}.js`));
}
