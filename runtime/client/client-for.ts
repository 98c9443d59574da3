import type {
  NamespaceScope,
  ObjectOf,
  Resource,
  Traits,
  TraitsOf,
  Verb,
} from "../meta/resource.js";
import type { ResourceClient } from "./resource-client.js";

interface MethodsByVerb {
  get: "get" | "find" | "getMetadata";
  list: "list" | "listPage" | "iterate" | "listMetadata";
  watch: "watch" | "waitFor" | "waitForReady" | "waitForDeletion";
  create: "create";
  update: "update";
  patch: "patch" | "apply";
  delete: "delete";
  deletecollection: "deleteCollection";
}

interface MethodsBySubresource {
  log: "logs";
  exec: "exec";
  attach: "attach";
  portforward: "portForward";
  eviction: "evict";
}

type VerbsOf<X extends Traits> = X extends { verbs: infer V extends Verb } ? V : Verb;

type Methods<X extends Traits> =
  | MethodsByVerb[VerbsOf<X>]
  | (X extends { status: true } ? "updateStatus" | "patchStatus" | "applyStatus" : never)
  | (X extends { scale: true } ? "getScale" | "updateScale" | "patchScale" : never)
  | (X extends { subresources: infer All }
      ? "subresource" | MethodsBySubresource[keyof All & keyof MethodsBySubresource]
      : never);

type MethodsIn<X extends Traits, N> = [N] extends [string]
  ? Methods<X>
  : Extract<Methods<X>, "list" | "listPage" | "iterate" | "listMetadata" | "watch">;

/** The client of a resource, with only the verbs that it has. Across `ALL_NAMESPACES` it lists and watches. */
export type ClientFor<R extends Resource, N extends NamespaceScope = string> = Pick<
  ResourceClient<ObjectOf<R>, R["scope"], TraitsOf<R>>,
  MethodsIn<TraitsOf<R>, N>
>;

/** A namespace where the resource has them, nothing where it has not, and either where that is unknown: a cluster-scoped kind then ignores it. */
export type NamespaceArgument<R extends Resource, N extends NamespaceScope> = [R["scope"]] extends [
  "Namespaced",
]
  ? [namespace: NoInfer<N>]
  : [R["scope"]] extends ["Cluster"]
    ? []
    : [namespace?: N | undefined];
