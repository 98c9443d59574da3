import type { Crd } from "../../runtime/manifests/index.js";
import { allVerbs, type ApiResource, type ApiSubresource, compareGroupVersions } from "../model.js";

/** What the server allows on a custom resource's `status` and `scale`. */
const subresource = (name: string): ApiSubresource => ({ name, verbs: ["get", "update", "patch"] });

/** What the server says of a deprecated version whose CRD gives no words for it. */
function defaultWarning({ group, names, versions }: Crd["spec"], version: string): string {
  const [best] = versions
    .filter(({ name, served, deprecated }) => name === version || (served && !deprecated))
    .map(({ name }) => ({ group, version: name }))
    .sort(compareGroupVersions);
  const advice = best!.version === version ? "" : `; use ${group}/${best!.version} ${names.kind}`;
  return `${group}/${version} ${names.kind} is deprecated${advice}`;
}

/** The resources that a CRD serves, one for each version. */
export function resourcesOfCrd({ spec }: Crd, origin: () => string): ApiResource[] {
  const { group, scope, names } = spec;
  const { kind, plural, shortNames, categories } = names;
  const unservedVersions = spec.versions.flatMap(({ name, served }) => (served ? [] : name)).sort();
  return spec.versions
    .filter(({ served }) => served)
    .map((version) => {
      const { status, scale } = version.subresources ?? {};
      const fields = version.selectableFields?.map(({ jsonPath }) => jsonPath.replace(/^\./, ""));
      const deprecationWarning = version.deprecationWarning ?? defaultWarning(spec, version.name);
      return {
        group,
        version: version.name,
        kind,
        plural,
        scope,
        verbs: allVerbs,
        subresources: [...(scale ? ["scale"] : []), ...(status ? ["status"] : [])].map(subresource),
        custom: true,
        unservedVersions,
        // The server fills these in, and an export of a CRD must equal the CRD.
        singular: names.singular || kind.toLowerCase(),
        listKind: names.listKind || `${kind}List`,
        ...(shortNames?.length && { shortNames }),
        ...(categories?.length && { categories }),
        ...(version.storage && { storage: true }),
        ...(version.deprecated && { deprecationWarning }),
        ...(scale && { scale }),
        ...(fields?.length && { selectableFields: fields }),
        schema: version.schema.openAPIV3Schema,
        origin,
      };
    });
}
