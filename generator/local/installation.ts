import type { Crd } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Webhooks } from "../../runtime/webhook/webhooks.js";
import { crdsOf, namespaceOf } from "../scaffold/manifests/index.js";
import { loadOperator, needsOf } from "../scaffold/manifests/operator.js";

/** What a cluster must hold for a project's operator to run outside it. */
export interface Installation {
  readonly namespace: string;
  readonly serviceAccount: string;
  readonly crds: readonly Crd[];
  /** The ServiceAccount, its roles and their bindings. */
  readonly rbac: readonly UnknownObject[];
  readonly webhooks: Webhooks;
}

/** Reads a project's CRDs, and what its `src/operator.ts` declares, as they are now. */
export async function readInstallation(root: string): Promise<Installation> {
  const namespace = namespaceOf(root);
  const crds = [...(await crdsOf(root)).values()].flat();
  const declared = await loadOperator(root);
  const { rbac } = await needsOf(declared, namespace);
  const { operator, webhooks } = declared;
  return { namespace, serviceAccount: operator.name, crds, rbac, webhooks };
}
