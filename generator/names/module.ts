import type { ApiResource, Module } from "../model.js";
import type { TypeLayout } from "../types/layout.js";
import { inheritedNames, NameScope, reservedWords, strictKeywords } from "./scope.js";
import { identifier, pascalCase, pluralInCaseOf } from "./words.js";

/** What one resource is called in its module. */
export interface ResourceNames {
  readonly resource: ApiResource;
  /** The name under which its descriptor is exported. */
  readonly exported: string;
  /** The descriptor's variable, which differs where the name is a keyword. */
  readonly descriptor: string;
  /** Its method on the client and on the informers. */
  readonly accessor: string;
}

/** The classes that a module exports, which are all that the top-level files know of it. */
export interface ModuleClasses {
  readonly client: string;
  /** Absent where nothing can be watched. */
  readonly informers: string | undefined;
}

/** What a module's `index.ts` declares. */
export interface ModuleNames extends ModuleClasses {
  readonly resources: readonly ResourceNames[];
}

/** Whether a resource can have an informer. */
export const isWatchable = ({ verbs }: ApiResource): boolean =>
  verbs.includes("list") && verbs.includes("watch");

/** The name under which a resource's descriptor is exported, unless another has the same. */
export function exportName({ kind, plural }: Pick<ApiResource, "kind" | "plural">): string {
  return new NameScope(strictKeywords).claim(pluralInCaseOf(kind, plural));
}

/** Names a module's descriptors, accessors and classes, clear of each other and of its types. */
export function nameModule(module: Module, alias: string, layout: TypeLayout): ModuleNames {
  const types = layout.exports.get(module)!.map(({ name }) => name);
  const exports = new NameScope();
  const variables = new NameScope([...reservedWords, ...types]);
  // A client with a `then` method would be taken for a promise.
  const methods = new NameScope([...inheritedNames, "then"]);
  const resources = module.resources.map((resource) => {
    const exported = exports.claim(exportName(resource));
    return {
      resource,
      exported,
      descriptor: variables.claim(exported),
      accessor: methods.claim(pluralInCaseOf(resource.kind, resource.plural)),
    };
  });
  const prefix = identifier(pascalCase(alias) + pascalCase(module.version));
  return {
    resources,
    client: variables.claim(`${prefix}Client`),
    informers: module.resources.some(isWatchable)
      ? variables.claim(`${prefix}Informers`)
      : undefined,
  };
}
