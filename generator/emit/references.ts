import { folderOf, groupName, type Module } from "../model.js";
import type { NameScope } from "../names/scope.js";
import { camelCase, identifier, pascalCase } from "../names/words.js";
import { type ImportExtension, quote, specifier } from "./text.js";

/** The other modules whose types one module refers to, each imported as a namespace. */
export class ModuleImports {
  readonly #from: Module;
  readonly #scope: NameScope;
  readonly #namespaces = new Map<Module, string>();
  readonly #builtIns = new Map<string, string>();

  constructor(from: Module, scope: NameScope) {
    this.#from = from;
    this.#scope = scope;
  }

  /** Imports a module's types, and returns what to call one of them: `coreV1.PodSpec`. */
  use(module: Module, name: string): string {
    if (!this.#namespaces.has(module)) {
      const label = groupName(module.group).split(".")[0]!;
      const wanted = identifier(camelCase(label) + pascalCase(module.version));
      this.#namespaces.set(module, this.#scope.claim(wanted));
    }
    return `${this.#namespaces.get(module)}.${name}`;
  }

  /** The same for an entry point of the built-in kinds, such as `kubeloom/kubernetes/core/v1`. */
  useBuiltIn(entryPoint: string, name: string): string {
    if (!this.#builtIns.has(entryPoint))
      this.#builtIns.set(
        entryPoint,
        this.#scope.claim(camelCase(entryPoint.split("/").slice(1).join("-"))),
      );
    return `${this.#builtIns.get(entryPoint)}.${name}`;
  }

  /** The import statements. */
  statements(extension: ImportExtension): string[] {
    const statements = [...this.#namespaces].map(([module, namespace]) => {
      const path = specifier(folderOf(this.#from), `${folderOf(module)}/types`, extension);
      return `import type * as ${namespace} from ${quote(path)};`;
    });
    for (const [entryPoint, namespace] of this.#builtIns)
      statements.push(`import type * as ${namespace} from ${quote(entryPoint)};`);
    return statements.sort();
  }
}
