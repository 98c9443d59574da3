import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../runtime/manifests/index.js";
import { apiVersionOf, qualifiedName, type Scope } from "../../runtime/meta/resource.js";
import type { ApiResource } from "../model.js";
import { chooseKinds, listKinds } from "./choose.js";
import { createController } from "./controller.js";
import { importCrds } from "./existing-crds.js";
import { hasController, ownKinds, stemOf } from "./kind-files.js";
import { checkNewKind, kebabCase, type KindFlags, type KindName } from "./names.js";
import { asNextVersion } from "./next-version.js";
import type { Project } from "./project.js";
import { render } from "./templates.js";
import { extendConversion } from "./webhook.js";

/** The flags that `init` and `add api` share. */
export interface ApiOptions extends KindFlags {
  readonly plural?: string | undefined;
  readonly scope?: Scope | undefined;
  /** Existing CRDs, among which the other flags choose those that get a controller. */
  readonly crds?: readonly string[] | undefined;
}

/** Adds a kind, a version or existing CRDs to a project that has the kinds `before`. */
export async function createApi(
  project: Project,
  options: ApiOptions,
  before: readonly ApiResource[],
): Promise<void> {
  if (options.crds) return adoptCrds(project, options.crds, options, before);
  const name = checkNewKind(withDefaults(project, options, before), options.plural);
  const versions = before.filter(({ group, kind }) => group === name.group && kind === name.kind);
  if (versions.length > 0) return createVersion(project, name, versions, options, before);

  project.use("types");
  const markers = [
    `@scope ${options.scope ?? "Namespaced"}`,
    ...(options.plural ? [`@plural ${options.plural}`] : []),
  ];
  const types = render("api/kind.ts", {
    "@group example.com": `@group ${name.group}`,
    "@version v1": `@version ${name.version}`,
    Widget: name.kind,
    "@scope Namespaced": markers.join("\n * "),
    // The kind takes the name of the one type that the template imports.
    ...(name.kind === "Condition" && {
      "{ Condition }": "{ Condition as StatusCondition }",
      "Condition[]": "StatusCondition[]",
    }),
  });
  await project.create(typeFile(project, name), types);
  const [resource] = chooseKinds(await project.kinds(), name, "the project");
  await createController(project, resource!, { stem: stemOf(name, before), isNew: true });
}

/** A group or a version that all the project's own kinds share need not be given. */
function withDefaults(
  project: Project,
  { group, version, kind }: KindFlags,
  all: readonly ApiResource[],
): KindFlags {
  const only = (values: string[]): string | undefined =>
    new Set(values).size === 1 ? values[0] : undefined;
  const own = ownKinds(project, all);
  const namesakes = own.filter((each) => each.kind === kind);
  group ??= only((namesakes.length > 0 ? namesakes : own).map((each) => each.group));
  version ??= only(all.filter((each) => each.group === group).map((each) => each.version));
  return { group, version, kind };
}

const typeFile = (project: Project, { group, version, kind }: KindName): string =>
  join(project.config.types!, group, version, `${kebabCase(kind)}.ts`);

/** A new version starts as a copy of the stored one, so that it has the same fields, columns and subresources. */
async function createVersion(
  project: Project,
  name: KindName,
  versions: readonly ApiResource[],
  { plural, scope }: ApiOptions,
  before: readonly ApiResource[],
): Promise<void> {
  const [stored] = chooseKinds(versions, {}, "the project") as [ApiResource];
  if (versions.some(({ version }) => version === name.version)) {
    throw new InputError(
      `the project has ${name.kind} (${apiVersionOf(name)}) already; give another --kind or --version`,
    );
  }
  if ((plural ?? stored.plural) !== stored.plural || (scope ?? stored.scope) !== stored.scope)
    throw new InputError(`all versions of ${name.kind} share its plural and scope; leave them out`);
  const source = project.config.types && typeFile(project, stored);
  if (!source || !existsSync(project.path(source))) {
    throw new InputError(
      `${name.kind} is defined by ${stored.origin()}; add its version ${name.version} there yourself`,
    );
  }
  const file = typeFile(project, name);
  const text = readFileSync(project.path(source), "utf8");
  const locate = (specifier: string): string =>
    project.specifier(file, join(source, "..", specifier));
  await project.create(file, asNextVersion({ file: source, text, locate }, stored, name.version));
  if (extendConversion(project, name, before)) return;
  project.notes.push(
    `before the fields of ${name.version} differ from those of ${stored.version}, run ` +
      `\`kubeloom add webhook --kind ${name.kind} --conversion\`, or the server drops what one of them lacks`,
  );
}

async function adoptCrds(
  project: Project,
  sources: readonly string[],
  flags: KindFlags,
  before: readonly ApiResource[],
): Promise<void> {
  const imported = await importCrds(project, sources);
  project.use("crds");
  const all = [...before, ...imported];
  const chosen = chooseKinds(imported, flags, "those CRDs");
  const isKnown = (kind: ApiResource): boolean =>
    before.some((each) => qualifiedName(each) === qualifiedName(kind));
  const wanted = chosen.filter((kind) => !(isKnown(kind) && hasController(project, kind, all)));
  if (wanted.length === 0)
    throw new InputError(`the project has a controller for ${listKinds(chosen)} already`);
  for (const resource of wanted)
    await createController(project, resource, { stem: stemOf(resource, all), isNew: false });
}
