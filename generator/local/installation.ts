import { readFileSync, statSync } from "node:fs";
import { type Crd, parseManifests } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Webhooks } from "../../runtime/webhook/webhooks.js";
import { managerPaths, placedIn } from "../olm/manager.js";
import { withoutServed } from "../scaffold/manifests/apis.js";
import { crdsOf, namespaceOf } from "../scaffold/manifests/index.js";
import { type Declared, loadOperator, needsOf } from "../scaffold/manifests/operator.js";
import { displayPath } from "../sources/inputs.js";

const RBAC = /^(ServiceAccount|(Cluster)?Role(Binding)?)$/;

/** What a cluster must hold for a project's operator to run outside it. */
export interface Installation {
  readonly namespace: string;
  readonly serviceAccount: string;
  readonly crds: readonly Crd[];
  /** The ServiceAccount, its roles and their bindings. */
  readonly rbac: readonly UnknownObject[];
  /** The ConfigMaps and Secrets that are deployed with it. */
  readonly settings: readonly UnknownObject[];
  readonly webhooks: Webhooks;
  /** Those of its extension API. */
  readonly apiServices: readonly UnknownObject[];
  /** The kinds of that API, by the names that their CRDs would have. */
  readonly served: readonly string[];
}

/** Whether an object is one that an operator may read its settings from. */
export const isSetting = ({ kind }: UnknownObject): boolean =>
  kind === "ConfigMap" || kind === "Secret";

/** The objects in the files of `config/manager`. A folder or a URL there would take Kustomize to read. */
function handWritten(root: string, namespace: string): UnknownObject[] {
  return managerPaths(root)
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .flatMap((path) => parseManifests(readFileSync(path), displayPath(path)))
    .map(({ object }) => placedIn(namespace, object as UnknownObject));
}

/** Reads a project's CRDs, its `config/manager` and what its `src/operator.ts` declares, as they are now. */
export async function readInstallation(
  root: string,
  load: (root: string) => Promise<Declared> = loadOperator,
): Promise<Installation> {
  const namespace = namespaceOf(root);
  const found = await crdsOf(root);
  const declared = await load(root);
  const needs = await needsOf(declared, namespace);
  const { operator, webhooks, apis } = declared;
  const written = handWritten(root, namespace);
  return {
    namespace,
    serviceAccount: operator.name,
    crds: [...withoutServed(found, apis).values()].flat(),
    rbac: [
      ...needs.rbac,
      ...needs.apis.filter(({ kind }) => kind !== "APIService"),
      ...written.filter(({ kind }) => RBAC.test(kind)),
    ],
    settings: written.filter(isSetting),
    webhooks,
    apiServices: needs.apis.filter(({ kind }) => kind === "APIService"),
    served: [...(apis?.served.keys() ?? [])],
  };
}
