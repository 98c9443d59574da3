/** Any JSON value. */
export type JsonValue = string | number | boolean | null | JsonValue[] | JsonObject;

/** A JSON object. */
export interface JsonObject {
  [key: string]: JsonValue;
}

/** A field that takes an integer or a string, such as a port's number or name. */
export type IntOrString = number | string;

/** What tells an `UncheckedString` from a literal. Having only an optional field, it takes no literal. */
export interface Unchecked {
  /** Never present. */
  readonly "~unchecked"?: true;
}

/** Any string, in a field whose CRD does not list the few words that it should hold. */
export type UncheckedString = string & Unchecked;

/** The metadata that every stored object has. */
export interface ObjectMeta {
  /** Unique within the kind and namespace. It cannot change. */
  name?: string;
  /** A prefix from which the server makes a unique name when `name` is absent. */
  generateName?: string;
  /** Absent on cluster-scoped objects. */
  namespace?: string;
  /** Set by the server. It tells an object from an earlier one of the same name. */
  uid?: string;
  /** Set by the server on every change. A write that carries a stale one fails with `Conflict`. */
  resourceVersion?: string;
  /** Raised by the server whenever the desired state changes. */
  generation?: number;
  /** When the server created the object, in RFC 3339. */
  creationTimestamp?: string;
  /** Set once deletion was asked for; the object stays until `finalizers` is empty. */
  deletionTimestamp?: string;
  /** How long the object has to end gracefully, once `deletionTimestamp` is set. */
  deletionGracePeriodSeconds?: number;
  /** Short identifying values that selectors match. */
  labels?: { [key: string]: string };
  /** Free-form values that selectors cannot match. */
  annotations?: { [key: string]: string };
  /** The objects that this one depends on. It is collected once all of them are gone. */
  ownerReferences?: OwnerReference[];
  /** Clean-ups that must finish before the object can disappear. */
  finalizers?: string[];
  /** Which field manager owns which fields. Kept by the server. */
  managedFields?: ManagedFieldsEntry[];
  /** @deprecated Servers no longer set it. */
  selfLink?: string;
}

/** Points at an owner, which is in the same namespace or cluster-scoped. */
export interface OwnerReference {
  /** The owner's group and version. */
  apiVersion: string;
  /** The owner's kind. */
  kind: string;
  /** The owner's name. */
  name: string;
  /** Tells the owner from a later object of its name. */
  uid: string;
  /** True on the one owner that manages the object. */
  controller?: boolean;
  /** Holds up a foreground deletion of the owner until this object is gone. */
  blockOwnerDeletion?: boolean;
}

/** The fields that one manager owns through one kind of operation. */
export interface ManagedFieldsEntry {
  /** The field manager's name. */
  manager?: string;
  /** `Apply` or `Update`. */
  operation?: string;
  /** The version that the fields are named in. */
  apiVersion?: string;
  /** When the manager last changed a field. */
  time?: string;
  /** Always `FieldsV1`. */
  fieldsType?: string;
  /** The fields, as a tree of keys. */
  fieldsV1?: { [key: string]: unknown };
  /** The subresource that they were written through, if any. */
  subresource?: string;
}

/** What all kinds have in common. */
export interface KubernetesObject {
  /** The group and version, such as `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
  /** The name, the labels and what the server records. */
  metadata?: ObjectMeta;
}

/** An object of a kind that is unknown at build time. */
export interface UnknownObject extends KubernetesObject {
  /** The name, the labels and what the server records. */
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** An object reduced to its metadata. It keeps its real `apiVersion` and `kind`. */
export interface MetadataOnly<T extends KubernetesObject> {
  /** The group and version of the whole object. */
  apiVersion: T["apiVersion"];
  /** The kind of the whole object. */
  kind: T["kind"];
  /** The whole object's metadata. */
  metadata: ObjectMeta;
  /** Never present. It keeps this from compiling as the input of `update`, which would erase the rest. */
  readonly "~metadataOnly"?: true;
}

/** The metadata of a list. */
export interface ListMeta {
  /** The version of the snapshot, from which a watch can start. */
  resourceVersion?: string;
  /** The token of the next page. */
  continue?: string;
  /** About how many objects later pages hold. Absent with a selector. */
  remainingItemCount?: number;
  /** @deprecated Servers no longer set it. */
  selfLink?: string;
}

/** A list of objects of one kind. */
export interface List<T> {
  /** The group and version of the kind. */
  apiVersion: string;
  /** Such as `DeploymentList`. */
  kind: string;
  /** The list's version, and where its next page starts. */
  metadata: ListMeta;
  /** The objects. */
  items: T[];
}

/** One change that a watch reports. */
export interface WatchEvent<T> {
  /** What happened. */
  type: "ADDED" | "MODIFIED" | "DELETED";
  /** The object after the change, or its last state if it was deleted. */
  object: T;
}

/** One aspect of an object's state, as `status.conditions` reports it. */
export interface Condition {
  /** What the condition is about, such as `Ready`. */
  type: string;
  /** Whether it holds. */
  status: "True" | "False" | "Unknown";
  /** The `metadata.generation` that the condition describes. */
  observedGeneration?: number;
  /** When `status` last changed, in RFC 3339. */
  lastTransitionTime: string;
  /** Why, as one CamelCase word for programs. */
  reason: string;
  /** Why, for people. It may be empty. */
  message: string;
}

/** A label selector as objects hold it. All of its parts must match; an empty one matches everything. */
export interface LabelSelector {
  /** Labels that must have these values. */
  matchLabels?: { [key: string]: string };
  /** Other tests that must hold. */
  matchExpressions?: LabelSelectorRequirement[];
}

/** One test of a label. */
export interface LabelSelectorRequirement {
  /** The label's name. */
  key: string;
  /** How the label is tested. */
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist";
  /** The values for `In` and `NotIn`. */
  values?: string[];
}

/** The `scale` subresource, which has this shape for every kind. */
export interface Scale {
  /** The same for every kind. */
  apiVersion: "autoscaling/v1";
  /** The same for every kind. */
  kind: "Scale";
  /** The name and version of the scaled object. */
  metadata: ObjectMeta;
  /** The server leaves `replicas` out when it is zero. */
  spec?: { replicas?: number };
  /** How many replicas there are, and the selector of their pods. */
  status?: { replicas: number; selector?: string };
}
