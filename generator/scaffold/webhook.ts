import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringifyJson } from "../../runtime/meta/encode.js";
import { InputError } from "../../runtime/manifests/index.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import { propertyName } from "../emit/text.js";
import type { ApiResource } from "../model.js";
import { chooseKinds, listKinds } from "./choose.js";
import { lastArgumentOf, withProperties } from "./edits.js";
import { createFor, ownKinds, register, stemOf } from "./kind-files.js";
import { layout } from "./layout.js";
import type { KindFlags, KindName } from "./names.js";
import type { Project } from "./project.js";
import { sampleOf } from "./sample.js";

/** The flags of `add webhook`. */
export interface WebhookOptions extends KindFlags {
  readonly defaulting?: boolean | undefined;
  readonly validation?: boolean | undefined;
  readonly conversion?: boolean | undefined;
}

const UNCHANGED = "{ toHub: (object) => object, fromHub: (object) => object }";

/** Adds webhooks for one of a project's kinds. */
export async function createWebhooks(project: Project, options: WebhookOptions): Promise<void> {
  const all = await project.kinds();
  const among = (options.kind ?? options.group) ? all : ownKinds(project, all);
  const chosen = chooseKinds(among, options, "the project");
  if (chosen.length > 1)
    throw new InputError(`choose one kind with --kind or --group: ${listKinds(chosen)}`);
  const resource = chosen[0]!;
  const asked = (["defaulting", "validation", "conversion"] as const).filter((job) => options[job]);

  for (const job of asked.length > 0 ? asked : (["defaulting", "validation"] as const)) {
    const stem = `${stemOf(resource, all)}-${job}`;
    const file = `${layout.webhooks}/${stem}`;
    if (existsSync(project.path(`${file}.ts`)))
      throw new InputError(`${resource.kind} has its ${job} webhook already, in ${file}.ts`);
    if (job === "conversion") {
      await createFor(project, resource, `${file}.ts`, "webhooks/conversion.ts", {
        [`v2: ${UNCHANGED},`]: spokesOf(resource, all),
      });
      await createFor(project, resource, `${file}.test.ts`, "webhooks/conversion.test.ts", {
        "my-kind": stem,
        "../generated/fake.js": project.specifier(
          `${file}.ts`,
          join(project.config.out, "fake.ts"),
        ),
      });
    } else {
      await createFor(project, resource, `${file}.ts`, `webhooks/${job}.ts`, {});
      await createFor(project, resource, `${file}.test.ts`, `webhooks/${job}.test.ts`, {
        "my-kind": stem,
        "spec: {}": stringifyJson(sampleOf(resource).fields).slice(1, -1),
      });
    }
    register(project, "webhooks", stem);
  }
  project.notes.push(
    `the cluster needs cert-manager for the webhooks' certificate, unless \`serving\` in ${layout.operator} has certManager: false`,
  );
}

function spokesOf(hub: ApiResource, all: readonly ApiResource[]): string {
  const served = all.filter((each) => each !== hub && qualifiedName(each) === qualifiedName(hub));
  const versions = [...served, ...(hub.unservedVersions ?? [])].map(({ version }) => version);
  if (versions.length === 0) {
    throw new InputError(
      `${hub.kind} has only one version; first run ` +
        `\`kubeloom add api --group ${hub.group} --kind ${hub.kind} --version NEXT\``,
    );
  }
  return versions.map((version) => `${propertyName(version)}: ${UNCHANGED},`).join("\n");
}

/** Gives a kind's conversion webhook the converters of a new version. False if it has none. */
export function extendConversion(
  project: Project,
  name: KindName,
  all: readonly KindName[],
): boolean {
  const file = [stemOf(name, all), stemOf(name, [])]
    .map((stem) => project.path(`${layout.webhooks}/${stem}-conversion.ts`))
    .find((path) => existsSync(path) && readFileSync(path, "utf8").includes(`/${name.group}/`));
  if (!file) return false;
  project.edit(file, (text) =>
    new RegExp(`\\b${name.version}["']?:`).test(text)
      ? text
      : withProperties(
          { file, text, find: lastArgumentOf("convert") },
          { [name.version]: UNCHANGED },
        ),
  );
  return true;
}
