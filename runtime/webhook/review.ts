import type { Logger } from "../util/logger.js";
import type { Read } from "../meta/filled.js";
import type { KubernetesObject, UnknownObject } from "../meta/object.js";
import type { AcceptedMeta, Cached, DeepReadonly, Without } from "../meta/views.js";
import type { UserInfo } from "../serving/user.js";
import type { CheckedPath } from "./field-path.js";

/** What is being done to an object. */
export type Operation = "CREATE" | "UPDATE" | "DELETE" | "CONNECT";

export type { UserInfo };

/** Names a kind at one version. */
export interface GroupVersionKind {
  /** Empty for the core group. */
  readonly group: string;
  /** Such as `v1`. */
  readonly version: string;
  /** Such as `Deployment`. */
  readonly kind: string;
}

/** Names a resource at one version. */
export interface GroupVersionResource {
  /** Empty for the core group. */
  readonly group: string;
  /** Such as `v1`. */
  readonly version: string;
  /** The plural, such as `deployments`. */
  readonly resource: string;
}

/** The `request` of an AdmissionReview. */
export interface AdmissionRequest<T = UnknownObject> {
  /** Identifies this call, and not the object. */
  readonly uid: string;
  /** What the client is doing. */
  readonly operation: Operation;
  /** The kind of `object`, which the apiserver has converted to a version that the handler takes. */
  readonly kind: GroupVersionKind;
  /** The resource, at the version of `kind`. */
  readonly resource: GroupVersionResource;
  /** Such as `status`. */
  readonly subResource?: string;
  /** The kind that the client wrote. */
  readonly requestKind?: GroupVersionKind;
  /** The resource that the client wrote to. */
  readonly requestResource?: GroupVersionResource;
  /** The subresource that the client wrote to. */
  readonly requestSubResource?: string;
  /** Absent on a create with `generateName`, and on the delete of a collection. */
  readonly name?: string;
  /** The object's namespace, if it has one. */
  readonly namespace?: string;
  /** Who made the request. */
  readonly userInfo: UserInfo;
  /** Null on a delete. */
  readonly object?: DeepReadonly<T> | null;
  /** Null on a create. */
  readonly oldObject?: DeepReadonly<T> | null;
  /** When true, nothing will be stored. */
  readonly dryRun?: boolean;
  /** The `CreateOptions`, `UpdateOptions` or `DeleteOptions`. */
  readonly options?: { readonly [option: string]: unknown } | null;
}

/** What a handler knows and can do. The request is allowed unless the handler objects or throws. */
export interface Review<T = UnknownObject, Previous = DeepReadonly<T> | undefined> {
  /** The request as the apiserver sent it. */
  readonly request: AdmissionRequest<T>;
  /** The stored object, on an update or a delete. */
  readonly previous: Previous;
  /** Aborts when the handler's time is up. */
  readonly signal: AbortSignal;
  /** Its lines name the webhook and the object. */
  readonly logger: Logger;
  /** Denies the request as `Invalid`, for a field such as `spec.ports[0].name`. Faults add up. */
  readonly invalid: <Path extends string>(field: CheckedPath<T, Path>, message: string) => void;
  /** Denies the request as `Forbidden`. */
  readonly deny: (message: string) => void;
  /** Shows the client a warning, whether or not the request is allowed. */
  readonly warn: (message: string) => void;
}

/** Handles one object. It gives its verdict through `review`, and returns nothing. */
export type Handler<Subject, T, Previous = DeepReadonly<T> | undefined> = (
  object: Subject,
  review: Review<T, Previous>,
) => void | Promise<void>;

/** Edits a copy of the object: one function for creates and updates, or one for each. */
export type Defaulter<T> =
  | Handler<T, T>
  | {
      readonly create?: Handler<T, T, undefined>;
      readonly update?: Handler<T, T, DeepReadonly<T>>;
    };

/**
 * An object that is about to be stored, with its defaults. A new one has no `resourceVersion` yet,
 * and none of the defaults of its `status`.
 */
export type Admitted<T> = DeepReadonly<
  Without<Read<T>, "status"> &
    Pick<T, keyof T & "status"> &
    // A review has no name.
    (undefined extends T[keyof T & "metadata"] ? unknown : { metadata: AcceptedMeta })
>;

type Existing<T> = Cached<T extends KubernetesObject ? T : T & KubernetesObject>;

/** Judges an object: one function for creates and updates, or one for each operation. */
export type Validator<T> =
  | Handler<Admitted<T>, T, Existing<T> | undefined>
  | {
      readonly create?: Handler<Admitted<T>, T, undefined>;
      readonly update?: Handler<Admitted<T>, T, Existing<T>>;
      readonly delete?: Handler<Existing<T>, T, Existing<T>>;
    };

/** Handles any request. `object` is absent on a delete; in a mutating webhook it is a copy to edit. */
export type RawHandler = Handler<UnknownObject | undefined, UnknownObject>;
