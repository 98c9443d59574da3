import { resourceSchemaOf } from "../../runtime/manifests/crd-resources.js";
import type { Crd } from "../../runtime/manifests/index.js";
import { allVerbs, type ApiResource, type ApiSubresource } from "../model.js";

/** What the server allows on a custom resource's `status` and `scale`. */
const subresource = (name: string): ApiSubresource => ({ name, verbs: ["get", "update", "patch"] });

/** The resources that a CRD serves, one for each version. */
export function resourcesOfCrd({ spec }: Crd, origin: () => string): ApiResource[] {
  const unservedVersions = spec.versions.flatMap(({ name, served }) => (served ? [] : name)).sort();
  return spec.versions
    .filter(({ served }) => served)
    .map((version) => {
      const { resource, ...facts } = resourceSchemaOf(spec, version);
      const subresources = (resource.subresources ?? []).toSorted().map(subresource);
      return { ...resource, ...facts, verbs: allVerbs, subresources, unservedVersions, origin };
    });
}
