import { API_PORT, apiServiceManifests } from "../../runtime/apiserver/served/manifests.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import type { Fields } from "../../runtime/util/json.js";
import type { Declarations } from "./declarations.js";
import type { GroupVersionKind } from "./model.js";
import { describe, merged } from "./owned.js";
import type { Sources } from "./sources.js";

/** An entry for each version of each kind that the operator serves. OLM makes the APIServices of them. */
export function ownedApis(sources: Sources, deploymentName: string): (GroupVersionKind & Fields)[] {
  const { apis, definitions, base } = sources;
  const resources = [...(apis?.served.values() ?? [])].flatMap(({ kinds }) =>
    kinds.map(({ resource }) => resource),
  );
  const derived = resources.map((resource): GroupVersionKind & Fields => {
    const { group, version, kind, plural } = resource;
    const crd = definitions.find(({ metadata }) => metadata.name === qualifiedName(resource));
    const defined = crd?.spec.versions.find(({ name }) => name === version);
    const described = crd && defined && describe(crd, defined, sources);
    return {
      ...described,
      name: plural,
      group,
      version,
      kind,
      deploymentName,
      containerPort: API_PORT,
    };
  });
  const written = base.spec.apiservicedefinitions?.owned;
  return merged(derived, written, ({ group, version, kind }) => `${group}/${version} ${kind}`);
}

/** The APIServices of an operator's extension API, and the roles and bindings of its server. */
export function apiObjects(
  { apis, name }: Pick<Declarations, "apis" | "name">,
  namespace: string,
): UnknownObject[] {
  return apis ? apiServiceManifests(apis, { name, service: { name, namespace } }) : [];
}
