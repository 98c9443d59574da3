import type { ObjectMeta, UnknownObject } from "../meta/object.js";
import type { ObjectOf, Resource, TraitsOf } from "../meta/resource.js";
import type { Without } from "../meta/views.js";
import type { Leaf } from "../util/json.js";

/** `T` where even a required field may turn out to be absent, as in what server-side apply converts. */
export type Incomplete<T> = T extends Leaf
  ? T
  : T extends readonly (infer Item)[]
    ? Incomplete<Item>[]
    : T extends object
      ? { [K in keyof T]: Incomplete<T[K]> | (object extends Pick<T, K> ? never : undefined) }
      : T;

/** `T` where any field may be `undefined`, though a required one must be mentioned. */
type Mentioned<T> = T extends Leaf
  ? T
  : T extends readonly (infer Item)[]
    ? readonly Mentioned<Item>[]
    : T extends object
      ? { [K in keyof T]: Mentioned<T[K]> | undefined }
      : T;

type StatusOf<T> = "status" extends keyof T ? T["status"] : undefined;

/** What a converter is given. */
export type Unconverted<T> = Incomplete<Without<T, "metadata">> & { metadata: ObjectMeta };

/**
 * What a converter returns. `apiVersion`, `kind` and `metadata` are filled in, and so is `status`
 * unless it is given. It must be given when its type differs between the versions.
 */
export type Converted<From, To> = Mentioned<
  Without<To, "apiVersion" | "kind" | "metadata" | "status">
> & {
  /** Only `labels` and `annotations` can change. Each replaces the object's own, if it is given. */
  metadata?: Mentioned<ObjectMeta> | undefined;
} & ([StatusOf<From>] extends [StatusOf<To> | undefined]
    ? { status?: Mentioned<StatusOf<To>> | undefined }
    : { status: Mentioned<StatusOf<To>> | undefined });

/** Converts one version to and from the hub version. */
export interface Spoke<Hub, T> {
  /** Converts an object of this version to the hub's. */
  readonly toHub: (object: Unconverted<T>) => Converted<T, Hub>;
  /** Converts an object of the hub's version to this one. */
  readonly fromHub: (object: Unconverted<Hub>) => Converted<Hub, T>;
}

/** A `Spoke` for every other version of the hub's kind. */
export type Spokes<Hub extends Resource> =
  TraitsOf<Hub> extends { readonly versions: infer Others }
    ? { readonly [V in keyof Others]: Spoke<ObjectOf<Hub>, Others[V]> }
    : { readonly [version: string]: Spoke<ObjectOf<Hub>, UnknownObject> };
