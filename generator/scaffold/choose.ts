import { InputError } from "../../runtime/manifests/index.js";
import { apiVersionOf, qualifiedName } from "../../runtime/meta/resource.js";
import { type ApiResource, compareGroupVersions, groupBy } from "../model.js";
import type { KindFlags } from "./names.js";

/** The kinds that flags match, each at the version asked for or else the stored one. At least one. */
export function chooseKinds(
  resources: readonly ApiResource[],
  flags: KindFlags,
  where: string,
): ApiResource[] {
  if (resources.length === 0) throw new InputError(`no version of any kind in ${where} is served`);
  const fields = ["group", "version", "kind"] as const;
  const matches = resources
    .filter((each) => fields.every((field) => (flags[field] ?? each[field]) === each[field]))
    .sort(compareGroupVersions);
  if (matches.length === 0) {
    const given = fields.flatMap((field) => (flags[field] ? `--${field} ${flags[field]}` : []));
    throw new InputError(
      `no kind in ${where} matches ${given.join(" ")}; there are: ${listKinds(resources)}`,
    );
  }
  return [...groupBy(matches, qualifiedName).values()].map(
    (versions) => versions.find(({ storage }) => storage) ?? versions[0]!,
  );
}

/** Some kinds, as messages list them. */
export function listKinds(resources: readonly ApiResource[]): string {
  const shown = resources.slice(0, 20).map((each) => `${each.kind} (${apiVersionOf(each)})`);
  return shown.join(", ") + (resources.length > shown.length ? ", and more" : "");
}
