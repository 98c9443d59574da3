import { render } from "../templates.js";
import type { Needs } from "./operator.js";
import { yamlOf } from "./yaml.js";

/** The names that `componentFiles` can give, so that those no longer needed are removed. */
export const componentNames = [
  "webhooks.yaml",
  "conversions.yaml",
  "deployment-patch.yaml",
  "apis.yaml",
  "one-replica.yaml",
];

/** A Kustomize component, which can add objects and also patch the Deployment and the CRDs. */
export function componentFiles(needs: Needs, name: string, namespace: string): Map<string, string> {
  const resources = new Map([["rbac.yaml", yamlOf(needs.rbac, 3)]]);
  const patches = new Map<string, string>();
  if (needs.webhooks.length > 0) {
    resources.set("webhooks.yaml", yamlOf(needs.webhooks));
    const substitutions = { "my-operator": name, "my-namespace": JSON.stringify(namespace) };
    patches.set("deployment-patch.yaml", render("webhooks/deployment-patch.yaml", substitutions));
  }
  if (needs.apis.length > 0) resources.set("apis.yaml", yamlOf(needs.apis));
  if (needs.oneReplica) {
    const spec = { replicas: 1, strategy: { type: "Recreate" } };
    const patch = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace },
      spec,
    };
    patches.set(
      "one-replica.yaml",
      `# Replicas cannot share a memoryStorage().\n${yamlOf([patch])}`,
    );
  }
  if (needs.conversions.length > 0) patches.set("conversions.yaml", yamlOf(needs.conversions));
  const component = {
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    resources: [...resources.keys()],
    ...(patches.size > 0 && { patches: [...patches.keys()].map((path) => ({ path })) }),
  };
  return new Map([...resources, ...patches, ["kustomization.yaml", yamlOf([component])]]);
}

/** A kustomization of some files. */
export function kustomizationOf(resources: readonly string[]): string {
  return yamlOf([
    { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources },
  ]);
}
