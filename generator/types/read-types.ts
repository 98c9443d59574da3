import type { TypeDefaults } from "../../runtime/schema/built-in-defaults/defaults.js";
import { kindsWithGeneration } from "../../runtime/schema/built-in-defaults/generation.js";
import { builtInDefaults } from "../../runtime/schema/built-in-defaults/index.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import { getField } from "../../runtime/util/json.js";
import { type ApiResource, groupBy, type Module } from "../model.js";
import { type Embedded, embeddedAs, lostEnum } from "./embedded.js";
import type { Member, Struct, Type } from "./type.js";

/** What is known of a field when it is read, beyond its declared type. */
export interface ReadField {
  readonly member: Member;
  /** The server fills it in. */
  readonly isFilled: boolean;
  /** The struct in it, within any lists and maps, where more is known of that too. */
  readonly inner: ReadType | undefined;
  /** The type of Kubernetes whose enum it is read as. */
  readonly original: Embedded | undefined;
}

/** A struct as the server returns it. Only a struct of which more is known then has one. */
export interface ReadType {
  readonly id: number;
  readonly struct: Struct;
  /** Where it is declared. */
  readonly module: Module;
  /** The one struct within which it is known to be so, if that is not everywhere. */
  readonly within: Struct | undefined;
  readonly fields: readonly ReadField[];
  readonly hasGeneration: boolean;
}

/** Where a struct stands within a kind. */
interface Place {
  readonly module: Module;
  /** What is at the same path in each version that the object may be stored in. */
  readonly stored: readonly (Struct | undefined)[];
  readonly only?: { readonly within: Struct; readonly defaults: TypeDefaults } | undefined;
  /** What the struct around it says that it is a copy of. */
  readonly embedded?: Embedded | undefined;
  readonly hasGeneration?: boolean;
}

/** The struct that a type is, or holds in its lists and maps. */
function structIn(type: Type | undefined): Struct | undefined {
  return type && (type.struct ?? structIn(type.items ?? type.additionalProperties));
}

const memberOf = (struct: Struct | undefined, name: string): Member | undefined =>
  struct?.members.find((member) => member.name === name);

/**
 * The other versions in which a custom resource may be stored, with `undefined` for one that is
 * not served. A read gets the defaults of the stored version, and not those of the one asked for.
 */
function storedVersions(
  resource: ApiResource,
  versions: readonly ApiResource[],
): (ApiResource | undefined)[] {
  if (!resource.custom || resource.storage) return [];
  const known = versions.find(({ storage }) => storage);
  if (known) return [known];
  return resource.unservedVersions?.length ? [undefined] : [...versions];
}

/** Works out the read types of some modules' kinds, and of all that is within them. */
export function readTypesOf(
  modules: readonly Module[],
  structOf: (resource: ApiResource) => Struct,
): ReadType[] {
  const byShape = new Map<string, ReadType>();
  const byPlace = new Map<string, ReadType | undefined>();
  const keyOf = ({ group, version }: Module, struct: Struct): string =>
    `${group}/${version} ${struct.id}`;

  function visit(struct: Struct, place: Place): ReadType | undefined {
    const module = place.only ? place.module : (struct.owner?.module ?? place.module);
    const key = `${keyOf(module, struct)} ${place.only?.within.id} ${place.embedded?.name} ${place.stored.map((each) => each?.id ?? "-")}`;
    if (!byPlace.has(key)) {
      // Within itself, a recursive struct is read as it is declared.
      byPlace.set(key, undefined);
      byPlace.set(key, build(struct, { ...place, module }));
    }
    return byPlace.get(key);
  }

  function build(struct: Struct, place: Place): ReadType | undefined {
    const { module, only, hasGeneration = false } = place;
    const tables = [builtInDefaults.get(struct.definition ?? ""), only?.defaults];
    const embedded = struct.owner ? undefined : (place.embedded ?? embeddedAs(struct));
    const fields = struct.members.flatMap((member): ReadField[] => {
      const { name } = member;
      if (name === "metadata" && (member.type.shipped || member.type.struct?.base)) return [];
      const stored = place.stored.map((each) => memberOf(each, name));
      const isFilled =
        member.optional &&
        ([member, ...stored].every((each) => each && (each.defaulted || !each.optional)) ||
          tables.some((table) => getField(table?.always, name) !== undefined));
      const defaults = tables.map((table) => getField(table?.within, name)).find(Boolean);
      const held = structIn(member.type);
      const inner =
        held &&
        visit(held, {
          module,
          stored: stored.map((each) => structIn(each?.type)),
          only: defaults && { within: struct, defaults },
          embedded: getField(embedded?.within, name),
        });
      const original = embedded && lostEnum(member, embedded) ? embedded : undefined;
      return isFilled || inner || original ? [{ member, isFilled, inner, original }] : [];
    });
    if (fields.length === 0 && !hasGeneration) return undefined;
    const shape = fields.map(({ member, isFilled, inner, original }) => [
      member.name,
      isFilled,
      inner?.id,
      original?.name,
    ]);
    const key = keyOf(module, struct) + JSON.stringify(shape);
    if (!byShape.has(key)) {
      const id = byShape.size;
      byShape.set(key, { id, struct, module, within: only?.within, fields, hasGeneration });
    }
    return byShape.get(key);
  }

  const versions = groupBy(
    modules.flatMap(({ resources }) => resources),
    qualifiedName,
  );
  for (const module of modules) {
    for (const resource of module.resources) {
      const name = qualifiedName(resource);
      const stored = storedVersions(resource, versions.get(name)!);
      visit(structOf(resource), {
        module,
        stored: stored.map((each) => each && structOf(each)),
        hasGeneration: Boolean(resource.custom) || kindsWithGeneration.has(name),
      });
    }
  }
  return [...byShape.values()];
}
