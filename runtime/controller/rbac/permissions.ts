import type { CacheOptions } from "../../cache/informer-cache.js";
import type { InformerScope } from "../../cache/shared-informer.js";
import {
  ALL_NAMESPACES,
  type NamespaceScope,
  type Resource,
  type Verb,
} from "../../meta/resource.js";

/** A verb of the API, or one that only RBAC knows. */
export type RbacVerb =
  Verb | "bind" | "escalate" | "impersonate" | "use" | "approve" | "sign" | "attest";

/** Narrows a permission. */
export interface AllowOptions {
  /** Such as `status`, `scale` or `eviction`. */
  subresource?: string | undefined;
  /** Where it holds. By default, wherever the Manager's cache watches. */
  namespace?: NamespaceScope | readonly string[] | undefined;
  /** Only these objects. RBAC cannot narrow `create` this way. */
  names?: readonly string[] | undefined;
}

/** One rule of a Role or ClusterRole. */
export interface PolicyRule {
  /** The API groups. The core group is `""`. */
  apiGroups: string[];
  /** Plurals, each perhaps with a subresource. */
  resources: string[];
  /** Only the objects of these names. All if absent. */
  resourceNames?: string[];
  /** What may be done. */
  verbs: string[];
}

/** The rules that an operator needs in one namespace, or in the whole cluster. */
export interface ScopedRules {
  /** Absent for the whole cluster, and for the selected namespaces. */
  readonly namespace: string | undefined;
  /** True for the rules that are needed in each namespace which `cache.namespaceSelector` selects. */
  readonly selected?: true;
  /** What it must be allowed there. */
  readonly rules: PolicyRule[];
}

/** Where an informer watches. */
export type Reach = Pick<InformerScope, "namespaces" | "namespaceSelector">;

/** Stands for the selected namespaces among the names of others. */
const SELECTED = "*";

/** Verbs on one resource. An empty namespace or name means all. */
interface Grant {
  readonly namespace: string;
  readonly group: string;
  readonly resource: string;
  readonly name: string;
  readonly verbs: Set<string>;
}

/** Collects what an operator may do. */
export class Permissions {
  readonly #defaultNamespace: AllowOptions["namespace"];
  readonly #grants = new Map<string, Grant>();

  /** Rules hold where the cache watches, unless they say otherwise. */
  constructor({ namespace, namespaceSelector }: CacheOptions = {}) {
    this.#defaultNamespace = namespaceSelector === undefined ? namespace : SELECTED;
  }

  /** Allows something wherever an informer watches. */
  allowIn(
    reach: Reach,
    resource: Resource,
    verbs: readonly string[],
    options?: AllowOptions,
  ): void {
    const namespace =
      reach.namespaces ?? (reach.namespaceSelector === undefined ? ALL_NAMESPACES : SELECTED);
    this.allow(resource, verbs, { ...options, namespace });
  }

  allow(resource: Resource, verbs: readonly string[], options: AllowOptions = {}): void {
    const { subresource, names = [""], namespace: where = this.#defaultNamespace } = options;
    const everywhere =
      resource.scope === "Cluster" || where === undefined || where === ALL_NAMESPACES;
    const path = subresource ? `${resource.plural}/${subresource}` : resource.plural;
    for (const namespace of everywhere ? [""] : [where].flat()) {
      for (const name of names) {
        const target = { namespace, group: resource.group, resource: path, name };
        const grant = this.#grants.get(idOf(target)) ?? { ...target, verbs: new Set() };
        for (const verb of verbs) grant.verbs.add(verb);
        this.#grants.set(idOf(target), grant);
      }
    }
  }

  /** The rules in a stable order, the cluster's first, without any that a wider one implies. */
  rules(): ScopedRules[] {
    const byNamespace = new Map<string, PolicyRule[]>();
    for (const id of [...this.#grants.keys()].sort()) {
      const grant = this.#grants.get(id) as Grant;
      const wider = [{ namespace: "" }, { name: "" }, { namespace: "", name: "" }]
        .map((change) => this.#grants.get(idOf({ ...grant, ...change })))
        .filter((other) => other !== grant);
      const verbs = [...grant.verbs].filter((verb) => !wider.some((one) => one?.verbs.has(verb)));
      if (verbs.length === 0) continue;
      const rules = byNamespace.get(grant.namespace) ?? [];
      byNamespace.set(grant.namespace, rules);
      rules.push({
        apiGroups: [grant.group],
        resources: [grant.resource],
        ...(grant.name ? { resourceNames: [grant.name] } : {}),
        verbs: verbs.sort(),
      });
    }
    return [...byNamespace].map(([namespace, rules]) =>
      namespace === SELECTED
        ? { namespace: undefined, selected: true, rules }
        : { namespace: namespace || undefined, rules },
    );
  }
}

function idOf({ namespace, group, resource, name }: Omit<Grant, "verbs">): string {
  return [namespace, group, resource, name].join("\0");
}
