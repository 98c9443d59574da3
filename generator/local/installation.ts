import type { Crd } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Webhooks } from "../../runtime/webhook/webhooks.js";
import { withoutServed } from "../scaffold/manifests/apis.js";
import { crdsOf, namespaceOf } from "../scaffold/manifests/index.js";
import { type Declared, loadOperator, needsOf } from "../scaffold/manifests/operator.js";

/** What a cluster must hold for a project's operator to run outside it. */
export interface Installation {
  readonly namespace: string;
  readonly serviceAccount: string;
  readonly crds: readonly Crd[];
  /** The ServiceAccount, its roles and their bindings. */
  readonly rbac: readonly UnknownObject[];
  readonly webhooks: Webhooks;
  /** Those of its extension API. */
  readonly apiServices: readonly UnknownObject[];
  /** The kinds of that API, by the names that their CRDs would have. */
  readonly served: readonly string[];
}

/** Reads a project's CRDs, and what its `src/operator.ts` declares, as they are now. */
export async function readInstallation(
  root: string,
  load: (root: string) => Promise<Declared> = loadOperator,
): Promise<Installation> {
  const namespace = namespaceOf(root);
  const found = await crdsOf(root);
  const declared = await load(root);
  const needs = await needsOf(declared, namespace);
  const { operator, webhooks, apis } = declared;
  return {
    namespace,
    serviceAccount: operator.name,
    crds: [...withoutServed(found, apis).values()].flat(),
    rbac: [...needs.rbac, ...needs.apis.filter(({ kind }) => kind !== "APIService")],
    webhooks,
    apiServices: needs.apis.filter(({ kind }) => kind === "APIService"),
    served: [...(apis?.served.keys() ?? [])],
  };
}
