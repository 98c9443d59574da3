import { compareText } from "../../runtime/util/text.js";
import {
  type ApiResource,
  type ApiSubresource,
  type Definition,
  groupBy,
  type Module,
} from "../model.js";
import { NameScope } from "../names/scope.js";
import { TypeBuilder } from "./builder.js";
import { type NamedStruct, nameStructs } from "./naming.js";
import { type ReadType, readTypesOf } from "./read-types.js";
import type { Struct, Type } from "./type.js";

/** Every type of the output, and where it is declared. */
export interface TypeLayout {
  /** The type of each resource's objects, and of each subresource's body. */
  readonly types: ReadonlyMap<ApiResource | ApiSubresource, Type>;
  /** The names that each module exports, in reading order. */
  readonly exports: ReadonlyMap<Module, readonly NamedStruct[]>;
  /** Where each struct's one declaration is. Its other names are aliases. */
  readonly declarations: ReadonlyMap<Struct, { readonly module: Module; readonly name: string }>;
  /** The types that each module declares for what is read, with their names. */
  readonly reads: ReadonlyMap<Module, ReadonlyMap<ReadType, string>>;
}

/** Builds and names the types of some modules. A group's preferred version declares what its versions share. */
export function layOutTypes(
  modules: readonly Module[],
  definitions: ReadonlyMap<string, Definition>,
): TypeLayout {
  const builder = new TypeBuilder(modules, definitions);
  const types = new Map<ApiResource | ApiSubresource, Type>();
  for (const module of modules) {
    for (const resource of [...module.resources, ...(module.unserved ?? [])]) {
      types.set(resource, builder.kind(resource, module));
      for (const subresource of resource.subresources) {
        if (subresource.body) types.set(subresource, builder.body(subresource.body, module));
      }
    }
    builder.finish();
  }

  const sorted = builder.owners.toSorted((a, b) => compareText(a.owner!.name, b.owner!.name));
  const owners = groupBy(sorted, ({ owner }) => owner!.module);
  const exports = new Map(modules.map((module) => [module, nameStructs(owners.get(module)!)]));
  const declarations = new Map<Struct, { module: Module; name: string }>();
  for (const [module, named] of exports) {
    // The name that most fields use is the least likely to be about only one of them.
    const byMerit = named.toSorted((a, b) => b.uses - a.uses || a.name.length - b.name.length);
    for (const { struct, name } of byMerit) {
      if (!declarations.has(struct)) declarations.set(struct, { module, name });
    }
  }

  const readTypes = groupBy(
    readTypesOf(modules, (resource) => types.get(resource)!.struct!),
    ({ module }) => module,
  );
  const reads = new Map<Module, Map<ReadType, string>>();
  for (const [module, named] of exports) {
    const scope = new NameScope(
      named.flatMap(({ name, struct }) => [name, struct.owner?.name ?? name]),
    );
    const nameOf = (struct: Struct): string => declarations.get(struct)!.name;
    const wanted = ({ struct, within }: ReadType): string =>
      `Stored${nameOf(struct)}${within ? `In${nameOf(within)}` : ""}`;
    const own = (readTypes.get(module) ?? []).toSorted((a, b) => compareText(wanted(a), wanted(b)));
    reads.set(module, new Map(own.map((read) => [read, scope.claim(wanted(read))])));
  }
  return { types, exports, declarations, reads };
}
