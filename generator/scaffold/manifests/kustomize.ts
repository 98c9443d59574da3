import type { UnknownObject } from "../../../runtime/meta/object.js";
import { ONE_AT_A_TIME } from "./apis.js";
import type { Declared } from "./declared.js";
import type { Needs } from "./operator.js";
import { references, unmovable, variablesOf } from "./overlays.js";
import { yamlOf } from "./yaml.js";

/** The names that `componentFiles` can give, so that those no longer needed are removed. */
export const componentNames = [
  "webhooks.yaml",
  "conversions.yaml",
  "deployment-patch.yaml",
  "apis.yaml",
  "one-replica.yaml",
  "metrics.yaml",
  "certificate.yaml",
  "monitoring/kustomization.yaml",
  "monitoring/monitor.yaml",
];

/** A Kustomize component, which can add objects and also patch the Deployment and the CRDs. */
export function componentFiles(
  declared: Declared,
  needs: Needs,
  namespace: string,
): Map<string, string> {
  const deployment = (spec: object): UnknownObject => {
    const metadata = { name: declared.operator.name, namespace };
    return { apiVersion: "apps/v1", kind: "Deployment", metadata, spec };
  };
  const resources = new Map([
    ["rbac.yaml", yamlOf(unmovable(needs.rbac, namespace), 3)],
    ...filesOf({
      "webhooks.yaml": needs.webhooks,
      "apis.yaml": unmovable(needs.apis, namespace),
      "metrics.yaml": needs.metrics,
      "certificate.yaml": needs.secrets,
    }),
  ]);
  const { annotations, volumes, ...container } = needs.pod;
  const template = filled({
    metadata: filled({ annotations }),
    spec: filled({ containers: [{ name: "operator", ...filled(container) }], volumes }),
  });
  const patches = new Map(
    filesOf({
      "deployment-patch.yaml": container.env.length > 0 ? [deployment({ template })] : [],
      "conversions.yaml": needs.conversions,
    }),
  );
  if (needs.oneReplica) {
    const patch = yamlOf([deployment({ replicas: 1, strategy: ONE_AT_A_TIME })]);
    patches.set("one-replica.yaml", `# Replicas cannot share a memoryStorage().\n${patch}`);
  }
  const variables = variablesOf(declared, needs, namespace);
  const component = filled({
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    resources: [...resources.keys()],
    configurations: ["references.yaml"],
    patches: [...[...patches.keys()].map((path) => ({ path })), ...variables.patches],
    vars: variables.vars,
  });
  const files = new Map([
    ...resources,
    ...patches,
    ["references.yaml", yamlOf([references], 4)],
    ["kustomization.yaml", yamlOf([component])],
  ]);
  if (needs.monitors.length > 0) {
    files.set("monitoring/monitor.yaml", yamlOf(needs.monitors));
    files.set("monitoring/kustomization.yaml", kustomizationOf(["monitor.yaml"]));
  }
  return files;
}

function filesOf(objects: Record<string, readonly UnknownObject[]>): [string, string][] {
  return Object.entries(filled(objects)).map(([file, each]) => [file, yamlOf(each)]);
}

/** Without the fields that are empty. */
function filled<T extends object | string>(fields: Record<string, T>): Record<string, T> {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => Object.keys(value).length > 0),
  );
}

/** A kustomization of some files. */
export function kustomizationOf(resources: readonly string[]): string {
  return yamlOf([
    { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources },
  ]);
}
