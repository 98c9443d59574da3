import type { Leaf } from "../util/json.js";
import type { Read, Setters } from "./filled.js";
import type { KubernetesObject, ObjectMeta } from "./object.js";
import type { Scope } from "./resource.js";

/** `T` with every level readonly. */
export type DeepReadonly<T> = T extends Leaf
  ? T
  : T extends readonly (infer Item)[]
    ? readonly DeepReadonly<Item>[]
    : T extends Setters
      ? never
      : T extends object
        ? Frozen<T>
        : T;

/** An object in `DeepReadonly`. Having a name keeps hovers and errors short: `Frozen<PodSpec>`. */
export type Frozen<T> = { readonly [K in keyof T]: DeepReadonly<T[K]> };

/** The metadata of an object that was read from the server. */
export interface StoredMeta extends ObjectMeta {
  name: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  /** Never present. It keeps an object that was read from compiling as the input of `apply`. */
  readonly "~stored"?: true;
}

/** The metadata of a namespaced object that was read from the server. */
export interface NamespacedMeta extends StoredMeta {
  namespace: string;
}

/** An object as the server returns it: name, uid, resourceVersion and its defaults are there. */
export type Stored<
  T extends KubernetesObject = KubernetesObject,
  S extends Scope = Scope,
> = Read<T> & {
  metadata: [S] extends ["Namespaced"] ? NamespacedMeta : StoredMeta;
};

/** The metadata of an object that the server has accepted, and may not have stored. */
export type AcceptedMeta<S extends Scope = Scope> = ObjectMeta &
  Pick<StoredMeta, "name" | "uid" | "creationTimestamp" | "~stored"> &
  ([S] extends ["Namespaced"] ? { namespace: string } : unknown);

/** What a dry run returns. A new object has no `resourceVersion`, because nothing was stored. */
export type Accepted<T extends KubernetesObject, S extends Scope = Scope> = Read<T> & {
  metadata: AcceptedMeta<S>;
};

/** An object that the server works out when it is asked, such as a pod's metrics. It has no uid or version. */
export type Computed<T extends KubernetesObject, S extends Scope = Scope> = Read<T> & {
  metadata: ObjectMeta &
    Pick<StoredMeta, "name"> &
    ([S] extends ["Namespaced"] ? { namespace: string } : unknown);
};

/** An object from a cache: deeply frozen. `clone` gives a copy to edit. */
export type Cached<
  T extends KubernetesObject = KubernetesObject,
  S extends Scope = Scope,
> = DeepReadonly<Stored<T, S>>;

/** `T` without the named fields. Unlike `Omit`, it keeps the declared fields of an open object. */
export type Without<T, Field> = { [K in keyof T as K extends Field ? never : K]: T[K] };

/** The `apiVersion` and `kind` of `T`, made optional because the client fills them in. */
export type OptionalTypeMeta<T> = {
  readonly [K in keyof T as K extends "apiVersion" | "kind" ? K : never]?: T[K];
};

/** What `create` and `update` take: readonly input is fine, and `apiVersion` and `kind` are optional. */
export type Input<T> = (
  | (DeepReadonly<Without<T, "apiVersion" | "kind">> & OptionalTypeMeta<T>)
  // This adds nothing to a known kind, but the compiler cannot tell that of a type parameter.
  | T
) & { readonly "~metadataOnly"?: never };

/** `T` with every field at every level optional. */
export type DeepPartial<T> = T extends Leaf
  ? T
  : T extends readonly (infer Item)[]
    ? readonly DeepPartial<Item>[]
    : T extends object
      ? { readonly [K in keyof T]?: DeepPartial<T[K]> | undefined }
      : T;

/** The metadata of an applied object. */
export interface ApplyMeta extends DeepPartial<ObjectMeta> {
  readonly name: string;
  /** Apply only the fields you mean to own, never a whole object that was read. */
  readonly creationTimestamp?: never;
  readonly managedFields?: never;
}

/**
 * What `apply` takes: only the fields to own, as a partial object or as a `T` that you built. An
 * object that was read or cached does not compile.
 */
export type Apply<T> =
  | (DeepPartial<Without<T, "metadata">> & { readonly metadata: ApplyMeta })
  // Code for any kind keeps the one shape above, which it can take apart and put together again.
  | (KubernetesObject extends T
      ? never
      : T & { readonly metadata: ObjectMeta & { readonly "~stored"?: never } });
