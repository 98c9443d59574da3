import type { Admission } from "../../../apiserver/api.js";
import { forbidden } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { UnknownObject } from "../../../meta/object.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { containersOf, type ResourceList, type Resources } from "../../../schema/pod-resources.js";
import { clone, deepEqual, type Fields, getField } from "../../../util/json.js";

type Refuse = (why: string) => never;

const OUTAGES = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/** The priority classes that every cluster has. */
const SYSTEM_CLASSES: Readonly<Record<string, Fields>> = {
  "system-cluster-critical": { value: 2_000_000_000 },
  "system-node-critical": { value: 2_000_001_000 },
};

const tolerationsOf = (holder: unknown): Fields[] =>
  (valueAt(holder, ["tolerations"]) ?? []) as Fields[];

function tolerates(spec: unknown, taint: string): boolean {
  return tolerationsOf(spec).some(
    ({ key = taint, effect = "NoExecute" }) => key === taint && effect === "NoExecute",
  );
}

/** A pod stays five minutes on a node that fails. A seed, which was not admitted, is left as it is. */
function tolerateOutages(spec: Fields, old: unknown): void {
  const added = OUTAGES.filter((key) => !tolerates(spec, key) && (!old || tolerates(old, key))).map(
    (key) => ({ key, operator: "Exists", effect: "NoExecute", tolerationSeconds: 300 }),
  );
  if (added.length > 0) spec.tolerations = [...tolerationsOf(spec), ...added];
}

/** Gives containers the default amounts of their namespace's LimitRanges, and notes that it did. */
function withDefaultAmounts(given: UnknownObject, store: MemoryStore): UnknownObject {
  let pod = given;
  for (const [, range] of store.snapshot("limitranges", given.metadata.namespace)) {
    const items = ((valueAt(range, ["spec", "limits"]) ?? []) as Fields[]).filter(
      ({ type }) => type === "Container",
    );
    const spec = clone(pod.spec as Fields);
    const notes: string[] = [];
    for (const [list, what] of [
      ["containers", "container"],
      ["initContainers", "init container"],
    ] as const) {
      for (const container of containersOf(spec, [list])) {
        const resources = container.resources as Resources;
        for (const [side, source] of [
          ["requests", "defaultRequest"],
          ["limits", "default"],
        ] as const) {
          const defaults: ResourceList = Object.assign({}, ...items.map((item) => item[source]));
          const names = Object.keys(defaults).filter((name) => !getField(resources[side], name));
          if (names.length === 0) continue;
          resources[side] = { ...defaults, ...resources[side] };
          notes.push(
            `${names.sort().join(", ")} ${side.slice(0, -1)} for ${what} ${container.name}`,
          );
        }
      }
    }
    if (notes.length === 0) continue;
    const note = `LimitRanger plugin set: ${notes.join("; ")}`;
    pod = withValueAt(
      { ...pod, spec },
      ["metadata", "annotations", "kubernetes.io/limit-ranger"],
      note,
    );
  }
  return pod;
}

function resolvePriority(spec: Fields, store: MemoryStore, refuse: Refuse): void {
  const classes: Fields[] = store
    .snapshot("priorityclasses.scheduling.k8s.io")
    .map(([, each]) => each);
  const name = spec.priorityClassName as string | undefined;
  const nameOf = (each: unknown): unknown => valueAt(each, ["metadata", "name"]);
  const found = name
    ? (classes.find((each) => nameOf(each) === name) ??
      getField(SYSTEM_CLASSES, name) ??
      refuse(`no PriorityClass with name ${name} was found`))
    : classes.find(({ globalDefault }) => globalDefault);
  const { value = 0, preemptionPolicy = "PreemptLowerPriority" } = found ?? {};
  const computed = "must not be provided in pod spec; priority admission controller computed";
  if ((spec.priority ?? value) !== value)
    refuse(
      `the integer value of priority (${spec.priority}) ${computed} ${value} from the given PriorityClass name`,
    );
  if ((spec.preemptionPolicy ?? preemptionPolicy) !== preemptionPolicy)
    refuse(
      `the string value of PreemptionPolicy (${spec.preemptionPolicy}) ${computed} ${preemptionPolicy} from the given PriorityClass name`,
    );
  Object.assign(spec, {
    priority: value,
    preemptionPolicy,
    priorityClassName: name ?? nameOf(found),
  });
}

function resolveRuntime(spec: Fields, store: MemoryStore, refuse: Refuse): void {
  const name = spec.runtimeClassName as string | undefined;
  const found =
    name === undefined
      ? undefined
      : (store.get("runtimeclasses.node.k8s.io", name) ??
        refuse(`pod rejected: RuntimeClass "${name}" not found`));
  const overhead = valueAt(found, ["overhead", "podFixed"]);
  if (spec.overhead && !deepEqual(spec.overhead, overhead)) {
    refuse(
      overhead
        ? "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
        : "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead",
    );
  }
  if (!found) return;
  const nodes = (valueAt(found, ["scheduling", "nodeSelector"]) ?? {}) as Fields;
  for (const [key, value] of Object.entries((spec.nodeSelector ?? {}) as Fields)) {
    if ((getField(nodes, key) ?? value) !== value)
      refuse(
        `conflict: runtimeClass.scheduling.nodeSelector[${key}] = ${nodes[key]}; pod.spec.nodeSelector[${key}] = ${value}`,
      );
  }
  const own = tolerationsOf(spec);
  spec.overhead = overhead;
  spec.nodeSelector = { ...nodes, ...(spec.nodeSelector as Fields) };
  spec.tolerations = [
    ...own,
    ...tolerationsOf(found.scheduling).filter(
      (each) => !own.some((other) => deepEqual(each, other)),
    ),
  ];
}

/** What the server's default plugins do to a pod: its amounts, tolerations, priority and runtime class. */
export function podAdmission(store: MemoryStore): Admission {
  return {
    async mutate({ kind, subresource }, { object, old }): Promise<UnknownObject | void> {
      if (kind.table !== "pods" || subresource || !object) return;
      const pod = old ? object : withDefaultAmounts(object, store);
      const spec = { ...(pod.spec as Fields) };
      const refuse: Refuse = (why) => {
        throw forbidden(
          kind.resource,
          object.metadata.name ?? object.metadata.generateName ?? "",
          why,
        );
      };
      tolerateOutages(spec, old?.spec);
      if (old) {
        for (const name of ["priority", "preemptionPolicy"])
          spec[name] ??= valueAt(old.spec, [name]);
      } else {
        resolvePriority(spec, store, refuse);
        resolveRuntime(spec, store, refuse);
      }
      return { ...pod, spec };
    },
  };
}
