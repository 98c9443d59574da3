import { type ParsedQuantity, Quantity } from "../meta/quantity.js";
import type { Fields } from "../util/json.js";

/** Amounts by the name of a resource. */
export type ResourceList = Record<string, string>;

/** The `resources` of a container or a pod. */
export interface Resources {
  limits?: ResourceList;
  requests?: ResourceList;
}

/** The containers in some of a pod spec's lists, by default those that it starts with. */
export function containersOf(spec: Fields, lists = ["containers", "initContainers"]): Fields[] {
  return lists.flatMap((list) => (spec[list] ?? []) as Fields[]);
}

/** Whether a pod can have an amount of a resource as a whole. */
export function isPodLevelResource(name: string): boolean {
  return name === "cpu" || name === "memory" || name.startsWith("hugepages-");
}

/** The most that a pod's containers ask for at any one time. Sidecars run on beside later containers. */
export function peakOf(spec: Fields, side: keyof Resources): Map<string, ParsedQuantity> {
  const running = new Map<string, ParsedQuantity>();
  const peak = new Map<string, ParsedQuantity>();
  for (const list of ["initContainers", "containers"]) {
    for (const { resources, restartPolicy } of containersOf(spec, [list])) {
      for (const [name, amount] of Object.entries((resources as Resources)[side] ?? {})) {
        const total = Quantity.parse(amount).plus(running.get(name) ?? 0);
        if (list === "containers" || restartPolicy === "Always") running.set(name, total);
        if (total.compare(peak.get(name) ?? total) >= 0) peak.set(name, total);
      }
    }
  }
  return peak;
}
