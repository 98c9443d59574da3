import { resourceSchemaOf } from "../../runtime/manifests/crd-resources.js";
import type { Crd } from "../../runtime/manifests/index.js";
import { compareText } from "../../runtime/util/text.js";
import { allVerbs, type ApiResource, type ApiSubresource } from "../model.js";

/** What the server allows on a custom resource's `status` and `scale`. */
const subresource = (name: string): ApiSubresource => ({ name, verbs: ["get", "update", "patch"] });

/** The resources that a CRD serves, one for each version. */
export function resourcesOfCrd({ spec }: Crd, origin: () => string): ApiResource[] {
  const versions = (served: boolean): Omit<ApiResource, "origin">[] =>
    spec.versions
      .filter((version) => Boolean(version.served) === served)
      .map((version) => {
        const { resource, ...facts } = resourceSchemaOf(spec, version);
        const subresources = (resource.subresources ?? []).toSorted().map(subresource);
        return { ...resource, ...facts, verbs: allVerbs, subresources };
      });
  const unservedVersions = versions(false).sort((a, b) => compareText(a.version, b.version));
  return versions(true).map((resource) => ({ ...resource, unservedVersions, origin }));
}
