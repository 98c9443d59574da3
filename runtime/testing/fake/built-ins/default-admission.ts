// What the admission plugins that are on by default do to kinds other than pods.
import type { Admission, Target, Write } from "../../../apiserver/api.js";
import { forbidden } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { UnknownObject } from "../../../meta/object.js";
import { Quantity } from "../../../meta/quantity.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { type Fields, getField } from "../../../util/json.js";
import { compareText } from "../../../util/text.js";
import { CLASS_ANNOTATION } from "./rules/claims.js";

/** The finalizer that keeps an object for as long as it is in use, by table. */
export const PROTECTIONS: Readonly<Record<string, string>> = {
  persistentvolumeclaims: "kubernetes.io/pvc-protection",
  persistentvolumes: "kubernetes.io/pv-protection",
  "volumeattributesclasses.storage.k8s.io": "kubernetes.io/vac-protection",
};

const STORAGE_CLASSES = "storageclasses.storage.k8s.io";
const PRIORITY_CLASSES = "priorityclasses.scheduling.k8s.io";

interface Classing {
  readonly table: string;
  readonly field: string;
  /** The annotation that an object may name its class with instead. */
  readonly legacy: string;
  /** The annotations that make a class the default one. */
  readonly marks: readonly string[];
}

const CLASSED: Readonly<Record<string, Classing>> = {
  persistentvolumeclaims: {
    table: STORAGE_CLASSES,
    field: "storageClassName",
    legacy: CLASS_ANNOTATION,
    marks: [
      "storageclass.kubernetes.io/is-default-class",
      "storageclass.beta.kubernetes.io/is-default-class",
    ],
  },
  "ingresses.networking.k8s.io": {
    table: "ingressclasses.networking.k8s.io",
    field: "ingressClassName",
    legacy: "kubernetes.io/ingress.class",
    marks: ["ingressclass.kubernetes.io/is-default-class"],
  },
};

const classOf = (object: UnknownObject, { field, legacy }: Classing): unknown =>
  object.metadata.annotations?.[legacy] ?? valueAt(object, ["spec", field]);

function withDefaultClass(
  store: MemoryStore,
  object: UnknownObject,
  classing: Classing,
): UnknownObject {
  if (classOf(object, classing) !== undefined) return object;
  const [newest] = store
    .snapshot(classing.table)
    .map(([, { metadata }]) => metadata)
    .filter(({ annotations }) => classing.marks.some((mark) => annotations?.[mark] === "true"))
    .sort((a, b) => compareText(b.creationTimestamp ?? "", a.creationTimestamp ?? ""));
  return newest ? withValueAt(object, ["spec", classing.field], newest.name) : object;
}

function withNotReadyTaint(node: UnknownObject): UnknownObject {
  const taint = { key: "node.kubernetes.io/not-ready", effect: "NoSchedule" };
  const taints = (valueAt(node, ["spec", "taints"]) ?? []) as Fields[];
  const has = taints.some(({ key, effect }) => key === taint.key && effect === taint.effect);
  return has ? node : withValueAt(node, ["spec", "taints"], [...taints, taint]);
}

function admitNew(store: MemoryStore, table: string, given: UnknownObject): UnknownObject {
  const [classing, finalizer] = [getField(CLASSED, table), getField(PROTECTIONS, table)];
  const object = classing ? withDefaultClass(store, given, classing) : given;
  const { finalizers = [] } = object.metadata;
  if (finalizer && !finalizers.includes(finalizer))
    return withValueAt(object, ["metadata", "finalizers"], [...finalizers, finalizer]);
  return table === "nodes" ? withNotReadyTaint(object) : object;
}

function whyNotGrown(
  store: MemoryStore,
  claim: UnknownObject,
  old: UnknownObject,
): string | undefined {
  const [size = 0, before = 0] = [claim, old].map(
    (each) => valueAt(each, ["spec", "resources", "requests", "storage"]) as string | undefined,
  );
  if (Quantity.parse(size).compare(before) <= 0) return undefined;
  if (valueAt(old, ["status", "phase"]) !== "Bound")
    return "Only bound persistent volume claims can be expanded";
  const name = classOf(claim, CLASSED.persistentvolumeclaims as Classing);
  if (store.get(STORAGE_CLASSES, String(name))?.allowVolumeExpansion) return undefined;
  return "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize";
}

function whyRefused(
  store: MemoryStore,
  { kind, name }: Target,
  { object, old }: Write,
): string | undefined {
  if (kind.table === "persistentvolumeclaims" && object && old)
    return whyNotGrown(store, object, old);
  if (kind.table !== PRIORITY_CLASSES || !object?.globalDefault) return undefined;
  const [other] =
    store.snapshot(PRIORITY_CLASSES).find(([key, each]) => each.globalDefault && key !== name) ??
    [];
  return other && `PriorityClass ${other} is already marked as default. Only one default can exist`;
}

/** Gives out default classes, protective finalizers and a new node's taint, and guards a claim's size. */
export function defaultAdmission(store: MemoryStore): Admission {
  return {
    async mutate({ kind, subresource }, { operation, object }) {
      if (operation !== "CREATE" || subresource || !object) return undefined;
      const admitted = admitNew(store, kind.table, object);
      return admitted === object ? undefined : admitted;
    },
    async validate(target, write) {
      const why = whyRefused(store, target, write);
      if (why) throw forbidden(target.kind.resource, target.name, why);
    },
  };
}
