import type { UnknownObject } from "../../meta/object.js";
import type { Verb } from "../../meta/resource.js";
import type { ResourceSchema } from "../../meta/schema.js";
import type { FieldError } from "../../schema/field-errors.js";
import type { NameRule } from "../../meta/names.js";
import type { ObjectType } from "../../schema/object-type.js";
import type { ByType } from "../../schema/by-type.js";
import type { TypeRules } from "../../schema/rules/rules.js";
import type { SchemaNode } from "../../schema/schema-node.js";

/** How one subresource is served. One with no `field` needs a handler, unless it is `scale`. */
export interface SubresourceRules {
  /** `get`, `patch` and `update`, if absent. */
  readonly verbs?: readonly Verb[];
  /** The type of its bodies, if that is not the object's own. */
  readonly takes?: { readonly group?: string; readonly version?: string; readonly kind: string };
  /** The path of the one field that a write to it changes, besides metadata. */
  readonly field?: readonly string[];
  /** A write to it leaves metadata alone, as it does for every custom resource. */
  readonly keepsMetadata?: boolean;
}

/** What differs from kind to kind on the way to storage. */
export interface Strategy {
  /** A DNS subdomain, if absent. */
  readonly nameRule?: NameRule;
  /** The part of an object whose change raises `generation`. Without it, there is no generation. */
  readonly desiredState?: (object: UnknownObject) => unknown;
  /** An empty list or map in the desired state is a change each time, as none is ever stored. */
  readonly countsEmptyLists?: boolean;
  /** An update must carry a resourceVersion. */
  readonly needsVersion?: boolean;
  /** An update of a missing object creates it. */
  readonly createsOnUpdate?: boolean;
  /** A delete answers with the object rather than with a `Status`. */
  readonly returnsDeleted?: boolean;
  /** A delete that names no propagation policy leaves the dependents. */
  readonly orphansByDefault?: boolean;
  /** The warning for a delete that names no propagation policy. */
  readonly orphanWarning?: string;
  /** A create may set `status`, although there is a subresource for it. */
  readonly createsStatus?: boolean;
  /** The fields of metadata that a write to `status` cannot change. */
  readonly metadataFixedInStatus?: readonly string[];
  /** The rules of the subresources that its descriptor lists, other than `status` and `scale`. */
  readonly subresources?: Readonly<Record<string, SubresourceRules>>;
  /** The paths of the selectable fields that are not named after theirs. */
  readonly fieldAliases?: Readonly<Record<string, string>>;
  /** The resource in whose storage it lives, if it shares one. Neither can read the other's field owners. */
  readonly table?: string;
  /** The garbage collector ignores it, and so does a propagation policy. */
  readonly uncollected?: boolean;
  /** A finalizer must have a domain, or be a standard one. */
  readonly qualifiesFinalizers?: boolean;
  readonly scale?: ResourceSchema["scale"];
  /** Fills in a freshly decoded object. */
  readonly setDefaults?: (object: UnknownObject, node: SchemaNode) => void;
  /** Has the last word on a new object, or on a write to the main resource. */
  readonly prepare?: (object: UnknownObject, old: UnknownObject | undefined) => UnknownObject;
  /** Has the last word on a write to `status`. */
  readonly prepareStatus?: (object: UnknownObject, old: UnknownObject) => UnknownObject;
  /** The checks of the Go types that it is made of. */
  readonly rules?: ByType<TypeRules>;
  readonly validate?: (object: UnknownObject) => FieldError[];
  /** What the answer to a valid write to the main resource warns of. */
  readonly warn?: (object: UnknownObject) => string[];
  /** The paths of the fields that an update may not change. */
  readonly immutable?: readonly string[];
  readonly validateUpdate?: (object: UnknownObject, old: UnknownObject) => FieldError[];
  /** How many seconds an object gets to end, for a kind that ends gracefully. */
  readonly gracePeriod?: (object: UnknownObject, asked: number | undefined) => number;
  /** Whether something other than `metadata.finalizers` keeps an object from disappearing. */
  readonly isHeld?: (object: UnknownObject) => boolean;
  /** Marks an object as being deleted, in place of the usual way. */
  readonly markDeleted?: (object: UnknownObject) => UnknownObject;
  /** Converts from another version. Without it, an object is only pruned to this version's schema. */
  readonly convert?: (object: UnknownObject, to: ObjectType) => UnknownObject;
}

/** Everything in an object but its type and metadata. */
export function contentOf(object: UnknownObject): object {
  const { apiVersion: _version, kind: _kind, metadata: _metadata, ...content } = object;
  return content;
}

/** The strategy of every custom resource. */
export const customStrategy: Strategy = { desiredState: contentOf, needsVersion: true };
