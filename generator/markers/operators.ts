import type { Marker } from "./comment.js";
import { type Place, refuse, suggest } from "./errors.js";
import { mergeNotes } from "./notes.js";
import {
  annotate,
  type Field,
  isNullish,
  type Lazy,
  lazy,
  literalsOf,
  membersOf,
  NEVER,
  type SourceObject,
  OPEN_OBJECT,
  primitiveOf,
  type SourceType,
  unionOf,
} from "./source-type.js";

/** `A & B`. */
export function intersect(a: SourceType, b: SourceType): SourceType {
  if (a.form === "union" || b.form === "union") {
    const others = membersOf(b);
    return unionOf(membersOf(a).flatMap((x) => others.flatMap((y) => membersOf(intersect(x, y)))));
  }
  const notes = mergeNotes(a.notes, b.notes);
  if (a.form === "object" && b.form === "object") return combine(a, b, intersectFields);
  if (a.form === "array" && b.form === "array") {
    const keywords = { ...a.keywords, ...b.keywords };
    return { form: "array", items: lazy(() => intersect(a.items(), b.items())), notes, keywords };
  }
  // An object beside a primitive is a brand, which exists only for the compiler.
  const isBrand = (x: SourceType, y: SourceType): boolean => x.form === "object" && !isNullish(y);
  if (a.form === "unknown" || (isBrand(a, b) && b.form !== "unknown")) return { ...b, notes };
  if (b.form === "unknown" || isBrand(b, a)) return { ...a, notes };
  const narrower = isAssignable(b, a) ? b : isAssignable(a, b) ? a : undefined;
  return narrower ? { ...narrower, notes, keywords: { ...a.keywords, ...b.keywords } } : NEVER;
}

/** `interface Derived extends Base`. A field that is declared again keeps its markers. */
export function extend(base: SourceObject, derived: SourceObject): SourceObject {
  return combine(base, derived, (inherited, own) => ({
    ...own,
    notes: mergeNotes(inherited.notes, own.notes),
  }));
}

function intersectFields(a: Field, b: Field): Field {
  return {
    type: lazy(() => intersect(a.type(), b.type())),
    optional: a.optional && b.optional,
    notes: mergeNotes(a.notes, b.notes),
    place: b.place ?? a.place,
  };
}

/** The result has no `keywords`: that a built-in type is atomic or embedded is true of it alone. */
function combine(
  a: SourceObject,
  b: SourceObject,
  both: (a: Field, b: Field) => Field,
): SourceObject {
  const fields = new Map(a.fields);
  for (const [name, field] of b.fields) {
    fields.set(name, fields.has(name) ? both(fields.get(name)!, field) : field);
  }
  const notes = mergeNotes(a.notes, b.notes);
  return { form: "object", fields, values: b.values ?? a.values, notes };
}

/** Whether `A extends B`. */
export function isAssignable(a: SourceType, b: SourceType): boolean {
  if (a === b || b.form === "unknown") return true;
  if (a.form === "union") return a.members.every((member) => isAssignable(member, b));
  if (b.form === "union") return b.members.some((member) => isAssignable(a, member));
  if (b.form === "literal") return a.form === "literal" && a.value === b.value;
  if (b.form === "array") return a.form === "array" && isAssignable(a.items(), b.items());
  if (b.form !== "object") {
    const pattern = b.keywords?.pattern;
    if (primitiveOf(a) !== b.form) return false;
    return !pattern || a.form !== "literal" || new RegExp(pattern).test(String(a.value));
  }
  if (a.form !== "object") return a.form === "array" && b.fields.size === 0;
  return [...b.fields].every(([name, wanted]) => {
    const field = a.fields.get(name);
    if (!wanted.optional && (!field || field.optional)) return false;
    return !field || isAssignable(field.type(), wanted.type());
  });
}

/** A type that has to be an object's. */
export function asObject(type: SourceType, place: Place): SourceObject {
  const [first, ...others] = membersOf(type).filter((member) => !isNullish(member));
  if (first?.form === "object" && others.length === 0) return first;
  return refuse(place, "this has to be one object type; use an interface");
}

/** `keyof T`. */
export function keysOf(type: SourceType, place: Place): SourceType {
  const { fields, values } = asObject(type, place);
  return values && fields.size === 0 ? { form: "string" } : literalsOf([...fields.keys()]);
}

/** `T[K]`. */
export function lookUp(type: SourceType, keys: SourceType, place: Place): SourceType {
  const [list] = membersOf(type).filter((member) => member.form === "array");
  if (list) return list.items();
  const choices = membersOf(type).filter((member) => !isNullish(member));
  if (choices.length > 1) return unionOf(choices.map((each) => lookUp(each, keys, place)));
  const { fields, values } = asObject(type, place);
  return unionOf(
    membersOf(keys).map((key) => {
      const name = key.form === "literal" ? String(key.value) : key.form;
      const field = key.form === "literal" ? fields.get(name) : undefined;
      if (field) return annotate(field.type(), field.notes);
      return (
        values?.() ?? refuse(place, `there is no field ${name}; ${suggest(name, fields.keys())}`)
      );
    }),
  );
}

/** `Record<K, V>`, and what mapped types share with it. */
export function recordOf(
  keys: SourceType,
  fieldOf: (key: SourceType) => Field,
  place: Place,
): SourceObject {
  const fields = new Map<string, Field>();
  let values: Lazy | undefined;
  for (const key of membersOf(keys)) {
    if (key.form === "literal") fields.set(String(key.value), fieldOf(key));
    else if (key.form === "string" && !key.keywords && !key.notes?.markers.length) {
      values = fieldOf(key).type;
    } else {
      refuse(
        place,
        "a CRD's schema cannot constrain a map's keys; use plain string keys and, if need be, @rule self.all(key, ...)",
      );
    }
  }
  return { form: "object", fields, values };
}

function withOptional(optional: boolean): (type: SourceType) => SourceType {
  return function change(type): SourceType {
    if (type.form === "union") return { ...type, members: type.members.map(change) };
    if (type.form !== "object") return type;
    const fields = [...type.fields].map(([name, field]) => [name, { ...field, optional }] as const);
    return { ...type, fields: new Map(fields) };
  };
}

function select(type: SourceType, keys: SourceType, keep: boolean, place: Place): SourceType {
  const object = asObject(type, place);
  // Looking the keys up refuses a misspelt one.
  if (keep) lookUp(object, keys, place);
  const isKept = (value: string): boolean =>
    isAssignable({ form: "literal", value }, keys) === keep;
  const gone = new Set([...object.fields.keys()].filter((name) => !isKept(name)));
  const namesGone = ({ name, text }: Marker): boolean => {
    const named = name === "rule" ? /(?<=\b(?:self|oldSelf)\.\??)\w+/g : /\w+/g;
    const isOnFields = name === "rule" || name.endsWith("OneOf");
    return isOnFields && (text.match(named) ?? []).some((field) => gone.has(field));
  };
  // A rule about a field that is gone could not compile, and its message goes with it.
  const markers = (object.notes?.markers ?? []).filter(
    (marker, index, all) =>
      !namesGone(marker.name === "message" ? (all[index - 1] ?? marker) : marker),
  );
  return {
    ...object,
    fields: new Map([...object.fields].filter(([name]) => !gone.has(name))),
    values: keep ? undefined : object.values,
    notes: { description: object.notes?.description, markers },
  };
}

const filter = (type: SourceType, keep: (member: SourceType) => boolean): SourceType =>
  unionOf(membersOf(type).filter(keep));

type Utility = (place: Place, ...types: Lazy[]) => SourceType;
const list: Utility = (_, items) => ({ form: "array", items });

/** TypeScript's global generic types, each after the number of its arguments. */
export const utilities: ReadonlyMap<string, readonly [number, Utility]> = new Map(
  Object.entries<readonly [number, Utility]>({
    Object: [0, () => OPEN_OBJECT],
    Array: [1, list],
    ReadonlyArray: [1, list],
    Readonly: [1, (_, type) => type()],
    NoInfer: [1, (_, type) => type()],
    Partial: [1, (_, type) => withOptional(true)(type())],
    Required: [1, (_, type) => withOptional(false)(type())],
    NonNullable: [1, (_, type) => filter(type(), (member) => !isNullish(member))],
    Pick: [2, (place, type, keys) => select(type(), keys(), true, place)],
    Omit: [2, (place, type, keys) => select(type(), keys(), false, place)],
    Extract: [2, (_, type, to) => filter(type(), (member) => isAssignable(member, to()))],
    Exclude: [2, (_, type, to) => filter(type(), (member) => !isAssignable(member, to()))],
    Record: [
      2,
      (place, keys, type) => recordOf(keys(), () => ({ type, optional: false, place }), place),
    ],
  }),
);
