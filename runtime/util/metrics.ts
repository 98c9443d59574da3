import type * as Prometheus from "prom-client";
import { importCommonJs } from "./commonjs.js";

/** Loads prom-client, which a program without metrics never pays for. */
export async function loadPrometheus(): Promise<Omit<typeof Prometheus, "default">> {
  return (await importCommonJs(() => import("prom-client"))).default;
}

/**
 * Go's `ExponentialBuckets(10e-9, 10, 12)`, with its rounding. Prometheus sums histograms only
 * where their bounds are the same numbers.
 */
export const TENFOLD_BUCKETS = [
  1e-8, 1e-7, 1e-6, 9.999999999999999e-6, 9.999999999999999e-5, 0.001, 0.01, 0.1, 1, 10, 100, 1000,
];

/** Kept by metric, not by registry, so that a registry that was cleared starts afresh. */
const families = new WeakMap<object, unknown>();

/**
 * A registry takes each name once, so all who report to it share one family of metrics. This gives
 * the family that `name` belongs to, and calls `register` if there is none yet.
 */
export function sharedFamily<Family>(
  registry: Prometheus.Registry,
  name: string,
  register: () => Family,
): Family {
  const metric = registry.getSingleMetric(name);
  if (metric && families.has(metric)) return families.get(metric) as Family;
  const family = register();
  families.set(registry.getSingleMetric(name) as object, family);
  return family;
}
