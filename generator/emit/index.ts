import { qualifiedName } from "../../runtime/meta/resource.js";
import {
  type ApiResource,
  compareGroupVersions,
  type Definition,
  folderOf,
  groupBy,
  type Module,
  withUnserved,
} from "../model.js";
import { nameGroups } from "../names/groups.js";
import { nameModule } from "../names/module.js";
import type { KeptModule } from "../output/previous.js";
import { layOutTypes } from "../types/layout.js";
import { emitClientset, emitFake, type Part } from "./clientset.js";
import { emitGroupVersion } from "./group-version.js";
import { emitSchemas, placeDefinitions } from "./schemas.js";
import { type ImportExtension, quote, specifier } from "./text.js";
import { emitTypes } from "./types.js";

/** What the emitters take. */
export interface EmitOptions {
  readonly modules: readonly Module[];
  readonly definitions: ReadonlyMap<string, Definition>;
  /** Folders of an earlier run that the top-level files must still import. */
  readonly kept: readonly KeptModule[];
  readonly aliases: Readonly<Record<string, string>>;
  readonly importExtension: ImportExtension;
}

/** The unformatted source of each file, by its path below the output folder, and what to tell the user. */
export type Emitted = { sources: [file: string, source: string][]; notes: string[] };

/** Writes the code for some modules. */
export function emit(options: EmitOptions): Emitted {
  const { definitions, kept, importExtension: extension } = options;
  const modules = withUnserved(options.modules);
  const groups = [
    ...new Set([...modules, ...kept].sort(compareGroupVersions).map(({ group }) => group)),
  ];
  const builtIn = modules.filter(({ resources }) => resources.some((resource) => resource.builtIn));
  const { names: accessors, notes } = nameGroups(
    groups,
    new Set(builtIn.map(({ group }) => group)),
    options.aliases,
  );
  const layout = layOutTypes(modules, definitions);
  const placed = placeDefinitions(modules, definitions);

  const byName = groupBy(
    [
      ...modules.flatMap(({ resources }) => resources),
      ...modules.flatMap(({ unserved = [] }) => unserved),
    ],
    qualifiedName,
  );
  const versionsOf = (resource: ApiResource): ApiResource[] => byName.get(qualifiedName(resource))!;

  const sources = new Map<string, string>();
  const parts: Part[] = kept.map((module) => ({ ...module, ...accessors.get(module.group)! }));
  for (const module of modules) {
    const folder = folderOf(module);
    sources.set(`${folder}/types.ts`, emitTypes(module, layout, extension));
    if (module.resources.length === 0) {
      const types = quote(specifier(folder, `${folder}/types`, extension));
      sources.set(`${folder}/index.ts`, `export type * from ${types};\n`);
      continue;
    }
    const group = accessors.get(module.group)!;
    const names = nameModule(module, group.alias, layout);
    sources.set(
      `${folder}/index.ts`,
      emitGroupVersion(module, names, layout, versionsOf, extension),
    );
    sources.set(
      `${folder}/schemas.ts`,
      emitSchemas(module, names, layout, placed.get(module)!, extension),
    );
    parts.push({ ...module, ...group, ...names });
  }
  parts.sort(compareGroupVersions);
  sources.set("index.ts", emitClientset(parts, extension));
  sources.set("fake.ts", emitFake(parts, extension));
  return { sources: [...sources], notes };
}
