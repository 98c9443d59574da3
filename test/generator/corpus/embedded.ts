const uses: Record<string, string> = {
  "prometheus-operator": `
    import type { Prometheus } from "./prometheus-operator/monitoring.coreos.com/v1/index.js";
    export function podOf({ spec }: Stored<Prometheus>): PodSpec {
      const { containers = [], tolerations = [], affinity = {}, volumes = [], securityContext = {} } = spec;
      const { initContainers = [], topologySpreadConstraints = [] } = spec;
      return { containers, tolerations, affinity, volumes, securityContext, initContainers, topologySpreadConstraints };
    }
    export const claimOf = ({ spec }: Stored<Prometheus>): PersistentVolumeClaimSpec | undefined =>
      spec.storage?.volumeClaimTemplate?.spec;
    export const selectorOf = ({ spec }: Prometheus): Selector | undefined => spec.ruleSelector;`,
  keda: `
    import type { ScaledJob } from "./keda/keda.sh/v1alpha1/index.js";
    export const specOf = ({ spec }: Stored<ScaledJob>): JobSpec | undefined => spec?.jobTargetRef;
    export const jobOf = ({ metadata: { name }, spec }: Cached<ScaledJob>): Apply<Job> =>
      ({ metadata: { name }, spec: spec?.jobTargetRef });`,
};

/** A program that compiles if the pod fields in some projects' CRDs fit the built-in types. */
export function embeddedUses(projects: readonly string[]): string {
  return `// @ts-ignore Which of these are used depends on the projects.
    import type { Apply, Cached, Selector, Stored } from "kubeloom"; import type { Job, JobSpec } from "kubeloom/kubernetes/batch/v1"; import type { PersistentVolumeClaimSpec, PodSpec } from "kubeloom/kubernetes/core/v1";
    ${projects.map((name) => uses[name] ?? "").join("\n")}`;
}
