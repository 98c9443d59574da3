import type { UnknownObject } from "../../meta/object.js";
import type { ResourceSchema } from "../../meta/schema.js";
import type { FieldError } from "../../schema/field-errors.js";
import type { NameRule } from "../../schema/names.js";

/** What differs from kind to kind on the way to storage. */
export interface Strategy {
  /** A DNS subdomain, if absent. */
  readonly nameRule?: NameRule;
  /** The part of an object whose change raises `generation`. Without it, there is no generation. */
  readonly desiredState?: (object: UnknownObject) => unknown;
  /** An update must carry a resourceVersion. */
  readonly needsVersion?: boolean;
  /** An update of a missing object creates it. */
  readonly createsOnUpdate?: boolean;
  /** A delete answers with the object rather than with a `Status`. */
  readonly returnsDeleted?: boolean;
  /** A delete that names no propagation policy leaves the dependents. */
  readonly orphansByDefault?: boolean;
  /** A create may set `status`, although there is a subresource for it. */
  readonly createsStatus?: boolean;
  /** The fields of metadata that a write to `status` cannot change. */
  readonly metadataFixedInStatus?: readonly string[];
  /** Subresources that change one field of the object, with that field's path. */
  readonly fieldSubresources?: Readonly<Record<string, readonly string[]>>;
  readonly scale?: ResourceSchema["scale"];
  /** Fills in a freshly decoded object. */
  readonly setDefaults?: (object: UnknownObject) => void;
  /** Has the last word on a new object, or on a write to the main resource. */
  readonly prepare?: (object: UnknownObject, old: UnknownObject | undefined) => UnknownObject;
  readonly validate?: (object: UnknownObject) => FieldError[];
  /** The paths of the fields that an update may not change. */
  readonly immutable?: readonly string[];
  readonly validateUpdate?: (object: UnknownObject, old: UnknownObject) => FieldError[];
  /** How many seconds an object gets to end, for a kind that ends gracefully. */
  readonly gracePeriod?: (object: UnknownObject, asked: number | undefined) => number;
}

/** Everything in an object but its type and metadata. */
export function contentOf({
  apiVersion: _version,
  kind: _kind,
  metadata: _metadata,
  ...content
}: UnknownObject): object {
  return content;
}

/** The strategy of every custom resource. */
export const customStrategy: Strategy = { desiredState: contentOf, needsVersion: true };
