import {
  ALL_NAMESPACES,
  type NamespaceScope,
  qualifiedName,
  type Resource,
} from "../meta/resource.js";
import { formatFieldSelector, formatSelector } from "../meta/selectors.js";
import type { Selection } from "./options.js";

/** Query parameters. `undefined` ones are left out, and a list repeats its name. */
export type Query = Readonly<
  Record<string, string | number | boolean | readonly string[] | undefined>
>;

/** A path with its query. */
export function withQuery(path: string, query: Query | undefined): string {
  let separator = path.includes("?") ? "&" : "?";
  for (const name in query) {
    const value = query[name];
    if (value === undefined) continue;
    for (const each of typeof value === "object" ? value : [value]) {
      path += `${separator}${encodeURIComponent(name)}=${encodeURIComponent(each)}`;
      separator = "&";
    }
  }
  return path;
}

/** The query parameters of a selection. */
export function selectionQuery(selection: Selection): Record<keyof Selection, string | undefined> {
  const { labelSelector = "", fieldSelector = "" } = selection;
  return {
    labelSelector: formatSelector(labelSelector) || undefined,
    fieldSelector: formatFieldSelector(fieldSelector) || undefined,
  };
}

/**
 * One encoded step of a path. An empty name would address the whole collection, and `..` the
 * namespace, so a delete of either would wipe it.
 */
export function segment(what: string, value: unknown): string {
  if (typeof value === "string" && !/^\.{0,2}$|[/%]/.test(value)) return encodeURIComponent(value);
  const other = typeof value === "object" && value ? "an object" : String(value);
  const shown = typeof value === "string" ? JSON.stringify(value) : other;
  throw new TypeError(
    `${what} cannot be ${shown}: it must be text other than "", "." and "..", without "/" or "%"`,
  );
}

/** The paths of one resource in one namespace, checked as they are asked for. */
export class Paths {
  readonly resource: Resource;
  readonly namespace: NamespaceScope | undefined;
  #own: string | undefined;

  constructor(resource: Resource, namespace: NamespaceScope | undefined) {
    this.resource = resource;
    this.namespace = namespace;
  }

  /** The collection to list or watch, which may span namespaces. */
  readable(): string {
    return this.namespace === ALL_NAMESPACES ? this.#build("") : this.collection();
  }

  /** The collection to write to. */
  collection(): string {
    return (this.#own ??= this.#build(this.#namespacePart()));
  }

  /** One object, or a subresource of it. */
  object(name: unknown, subresource?: string): string {
    const path = `${this.collection()}/${segment(`The name of a ${this.resource.kind}`, name)}`;
    return subresource === undefined ? path : `${path}/${segment("A subresource", subresource)}`;
  }

  #namespacePart(): string {
    const { resource, namespace } = this;
    if (resource.scope === "Cluster") {
      if (namespace === undefined || namespace === ALL_NAMESPACES) return "";
      throw new TypeError(`${qualifiedName(resource)} are cluster-scoped, and take no namespace`);
    }
    if (namespace === ALL_NAMESPACES) {
      throw new TypeError(
        `ALL_NAMESPACES only lists and watches: name a namespace to do more with ${qualifiedName(resource)}`,
      );
    }
    return `/namespaces/${segment(`The namespace of a ${resource.kind}`, namespace)}`;
  }

  #build(namespacePart: string): string {
    const { group, version, plural } = this.resource;
    const root = group === "" ? "/api" : `/apis/${segment("A group", group)}`;
    return `${root}/${segment("A version", version)}${namespacePart}/${segment("A plural", plural)}`;
  }
}
