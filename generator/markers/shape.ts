import type { JsonSchema } from "../../runtime/meta/schema.js";
import type { Notes } from "./comment.js";
import type { Place } from "./errors.js";
import { mergeNotes } from "./notes.js";

/**
 * A type as it was written, with its markers. The compiler's own types will not do, since they
 * forget aliases (`type Port = number`) and with them the markers of aliases.
 */
export type Shape = (
  | { readonly form: "string" | "number" | "boolean" | "null" | "undefined" | "unknown" }
  | { readonly form: "literal"; readonly value: string | number | boolean }
  | { readonly form: "array"; readonly items: Lazy }
  | { readonly form: "union"; readonly members: readonly Shape[]; readonly place?: Place }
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

/** The shape of an object type. */
export type ObjectShape = Shape & ObjectForm;

/** A part is read only when it is needed, so a recursive or unusable field can be left out. */
export type Lazy = () => Shape;

/** A field of an object. */
export interface Field {
  readonly shape: Lazy;
  readonly optional: boolean;
  readonly notes?: Notes | undefined;
  /** Absent on the fields of built-in types. */
  readonly place?: Place | undefined;
}

/** The type that has no value. */
export const NEVER: Shape = { form: "union", members: [] };

/** An object with any fields. */
export const OPEN_OBJECT: Shape = {
  form: "object",
  fields: new Map(),
  values: () => ({ form: "unknown" }),
};

/** The union of some shapes. */
export function unionOf(members: readonly Shape[]): Shape {
  return members.length === 1 ? members[0]! : { form: "union", members };
}

/** The union of some literals. */
export function literalsOf(values: readonly (string | number | boolean)[]): Shape {
  return unionOf(values.map((value) => ({ form: "literal", value })));
}

/** A shape with more notes. */
export function annotate(shape: Shape, notes: Notes | undefined): Shape {
  if (!notes || (notes.markers.length === 0 && notes.description === undefined)) return shape;
  return { ...shape, notes: mergeNotes(shape.notes, notes) };
}

/** A union's members at any depth, each with the notes of the unions around it. */
export function membersOf(shape: Shape): Shape[] {
  if (shape.form !== "union") return [shape];
  return shape.members.flatMap(membersOf).map((member) => annotate(member, shape.notes));
}

/** Whether a shape is `null` or `undefined`. */
export function isNullish({ form }: Shape): boolean {
  return form === "null" || form === "undefined";
}

/** A shape's form, with a literal counted as its primitive type. */
export function primitiveOf(shape: Shape): Shape["form"] {
  return shape.form === "literal" ? (typeof shape.value as "string") : shape.form;
}

/** Computes a shape at most once. */
export function lazy(compute: Lazy): Lazy {
  let shape: Shape | undefined;
  return () => (shape ??= compute());
}
