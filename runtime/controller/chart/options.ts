import type { Resource } from "../../meta/resource.js";
import type { OptionNames } from "../../util/options.js";
import type { PolicyRule } from "../rbac/permissions.js";

/** Which helm runs, and what one run may use. */
export interface HelmOptions {
  /** `helm`, from `PATH`, by default. */
  command?: string | undefined;
  /** 30 seconds by default. */
  timeoutMs?: number | undefined;
  /** 16 MiB by default. */
  maxOutputBytes?: number | undefined;
  /** 384 MiB by default. It is enforced on Linux. */
  maxMemoryBytes?: number | undefined;
}

/** Options of `chartController`. */
export interface ChartOptions {
  /** The path of the chart's folder or archive. It is read at the first reconcile. */
  chart: string;
  /** The kinds that a release may hold, and that every cluster serves. */
  kinds: readonly Resource[];
  /** More such kinds, whose CRDs a cluster may lack. */
  optionalKinds?: readonly Resource[] | undefined;
  /** The names of kinds whose objects are left out of a release, such as `ClusterRole`. */
  skip?: readonly string[] | undefined;
  /** What the chart's Roles allow. The server lets the operator give only rights that it has. */
  grants?: readonly PolicyRule[] | undefined;
  /** Allows releases in the operator's own namespace, where their pods can reach its Secrets. */
  allowOwnNamespace?: boolean | undefined;
  /** How the `helm` program is run. */
  helm?: HelmOptions | undefined;
}

export const CHART_OPTIONS: OptionNames<ChartOptions> = {
  chart: true,
  kinds: true,
  optionalKinds: true,
  skip: true,
  grants: true,
  allowOwnNamespace: true,
  helm: true,
};

export const HELM_OPTIONS: OptionNames<HelmOptions> = {
  command: true,
  timeoutMs: true,
  maxOutputBytes: true,
  maxMemoryBytes: true,
};
