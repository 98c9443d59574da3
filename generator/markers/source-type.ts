import type { JsonSchema } from "../../runtime/meta/schema.js";
import type { Notes } from "./comment.js";
import type { Place } from "./errors.js";
import { mergeNotes } from "./notes.js";

/**
 * A type as it was written, with its markers. The compiler's own types will not do, since they
 * forget aliases (`type Port = number`) and with them the markers of aliases.
 */
export type SourceType = (
  | { readonly form: "string" | "number" | "boolean" | "null" | "undefined" | "unknown" }
  | { readonly form: "literal"; readonly value: string | number | boolean }
  | { readonly form: "array"; readonly items: Lazy }
  | { readonly form: "union"; readonly members: readonly SourceType[]; readonly place?: Place }
  | ObjectForm
) & {
  readonly notes?: Notes | undefined;
  /** What the type itself implies, such as a built-in field's list type or a tuple's length. */
  readonly keywords?: JsonSchema | undefined;
};

interface ObjectForm {
  readonly form: "object";
  readonly fields: ReadonlyMap<string, Field>;
  /** The type of its index signature. */
  readonly values?: Lazy | undefined;
}

/** An object type. */
export type SourceObject = SourceType & ObjectForm;

/** A part is read only when it is needed, so a recursive or unusable field can be left out. */
export type Lazy = () => SourceType;

/** A field of an object. */
export interface Field {
  readonly type: Lazy;
  readonly optional: boolean;
  readonly notes?: Notes | undefined;
  /** Absent on the fields of built-in types. */
  readonly place?: Place | undefined;
}

/** The type that has no value. */
export const NEVER: SourceType = { form: "union", members: [] };

/** An object with any fields. */
export const OPEN_OBJECT: SourceType = {
  form: "object",
  fields: new Map(),
  values: () => ({ form: "unknown" }),
};

/** The union of some types. */
export function unionOf(members: readonly SourceType[]): SourceType {
  return members.length === 1 ? members[0]! : { form: "union", members };
}

/** The union of some literals. */
export function literalsOf(values: readonly (string | number | boolean)[]): SourceType {
  return unionOf(values.map((value) => ({ form: "literal", value })));
}

/** A type with more notes. */
export function annotate(type: SourceType, notes: Notes | undefined): SourceType {
  if (!notes || (notes.markers.length === 0 && notes.description === undefined)) return type;
  return { ...type, notes: mergeNotes(type.notes, notes) };
}

/** A union's members at any depth, each with the notes of the unions around it. */
export function membersOf(type: SourceType): SourceType[] {
  if (type.form !== "union") return [type];
  return type.members.flatMap(membersOf).map((member) => annotate(member, type.notes));
}

/** Whether a type is `null` or `undefined`. */
export function isNullish({ form }: SourceType): boolean {
  return form === "null" || form === "undefined";
}

/** A type's form, with a literal counted as its primitive type. */
export function primitiveOf(type: SourceType): SourceType["form"] {
  return type.form === "literal" ? (typeof type.value as "string") : type.form;
}

/** Computes a type at most once. */
export function lazy(compute: Lazy): Lazy {
  let type: SourceType | undefined;
  return () => (type ??= compute());
}
