import type { KubernetesObject } from "./object.js";

/** Whether a kind's objects live in namespaces. */
export type Scope = "Namespaced" | "Cluster";

/** A verb, spelt as in discovery and RBAC. */
export type Verb =
  "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "deletecollection";

/** What a subresource takes and allows. Streams (`log`, `exec`, `proxy`) have no body. */
export interface Subresource<Body = unknown, V extends Verb = Verb> {
  /** The type of what is sent and returned. */
  readonly body: Body;
  /** The verbs that it allows. */
  readonly verbs: V;
}

/** What the compiler knows of a resource besides its type and scope. */
export interface Traits {
  /** The verbs it has, as a union. Absent means all. */
  readonly verbs?: Verb;
  /** It has the `status` subresource. */
  readonly status?: true;
  /** It has the `scale` subresource. */
  readonly scale?: true;
  /** It takes strategic merge patches, as built-in kinds do. */
  readonly strategicMerge?: true;
  /** The paths that field selectors take besides name and namespace, as a union. */
  readonly fields?: string;
  /** The types of a custom resource's other versions, by name. */
  readonly versions?: { readonly [version: string]: KubernetesObject };
  /** Its subresources other than `status` and `scale`. */
  readonly subresources?: { readonly [name: string]: Subresource };
}

/** Describes one kind at one version. Inert data, from which clients, informers and controllers are made. */
export interface Resource<
  T extends KubernetesObject = KubernetesObject,
  S extends Scope = Scope,
  X extends Traits = Traits,
> {
  /** Empty for the core group. */
  readonly group: string;
  /** Such as `v1`. */
  readonly version: string;
  /** Such as `Deployment`. */
  readonly kind: string;
  /** Its name in paths and roles, such as `deployments`. */
  readonly plural: string;
  /** Whether its objects are in namespaces. */
  readonly scope: S;
  /** Absent means all. */
  readonly verbs?: readonly Verb[];
  /** The names of all its subresources, `status` and `scale` among them. */
  readonly subresources?: readonly string[];
  /** Carries the types. It is never present at run time. */
  readonly "~types"?: { readonly object: T; readonly traits: X };
}

/** The type of a resource's objects. */
export type ObjectOf<R extends Resource> = NonNullable<R["~types"]>["object"];

/** A resource's traits. */
export type TraitsOf<R extends Resource> = NonNullable<R["~types"]>["traits"];

/** Stands for every namespace where one is asked for. Only reads of collections take it. */
export const ALL_NAMESPACES: unique symbol = Symbol.for("kubeloom.allNamespaces");

/** A namespace's name, or `ALL_NAMESPACES`. */
export type NamespaceScope = string | typeof ALL_NAMESPACES;

/** The `apiVersion` of a resource's objects, such as `apps/v1`. */
export function apiVersionOf({ group, version }: Pick<Resource, "group" | "version">): string {
  return group === "" ? version : `${group}/${version}`;
}

/** The group in an `apiVersion`. It is empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

/** A resource as kubectl names it, such as `deployments.apps`. */
export function qualifiedName({ group, plural }: Pick<Resource, "group" | "plural">): string {
  return group === "" ? plural : `${plural}.${group}`;
}
