import { getField, isObject } from "../../util/json.js";
import { type ByType, typesOf } from "../by-type.js";
import type { FieldError } from "../field-errors.js";
import type { SchemaNode } from "../schema-node.js";
import { Field, type Review } from "./field.js";

/** Reports the faults of a field. It is called for an absent one too. */
export type Check = (field: Field) => void;

/** One check, or several that all run. */
export type Checks = Check | readonly Check[];

/**
 * The checks of one Go type by field, with `$` for those of the whole value, which run last. They
 * run wherever the type occurs. A field needs none for the `enum` of its schema, which holds
 * everywhere but in `status`.
 */
export type TypeRules = Readonly<Record<string, Checks>>;

/** The rules of the types of one API package, such as `core.v1`. */
export const rulesOf = typesOf<TypeRules>;

type View = (field: Field) => Field | undefined;

const views = new WeakMap<Check, View>();

/**
 * Among a field's checks, says what its schema's `enum` and the rules of the types in it see:
 * another value or path, or nothing.
 */
export function seenAs(view: View): Check {
  const marker: Check = () => {};
  views.set(marker, view);
  return marker;
}

/** Among a field's checks, turns off its schema's `enum` and the rules of every type in it. */
export const unchecked: Check = seenAs(() => undefined);

/** Runs checks on a field. */
export function check(field: Field, checks: Checks | undefined): void {
  if (typeof checks === "function") checks(field);
  else for (const each of checks ?? []) each(field);
}

function viewAmong(checks: Checks | undefined): View | undefined {
  if (typeof checks === "function") return views.get(checks);
  return checks?.map((each) => views.get(each)).find(Boolean);
}

/**
 * The faults that a table of rules finds in a write. Those that the old object has too are left
 * out, so that one which was stored as `partial` can still be changed.
 */
export function checkRules(
  review: Review,
  node: SchemaNode,
  table: ByType<TypeRules>,
): FieldError[] {
  const errors = faultsOf(review, node, table);
  if (errors.length === 0 || review.old === undefined) return errors;
  const keyOf = ({ field, message }: FieldError): string => `${field} ${message}`;
  const known = new Set(faultsOf({ ...review, object: review.old }, node, table).map(keyOf));
  return errors.filter((error) => !known.has(keyOf(error)));
}

function faultsOf(review: Review, root: SchemaNode, table: ByType<TypeRules>): FieldError[] {
  const visit = (field: Field, node: SchemaNode, enums: boolean): void => {
    const { value } = field;
    const { enum: allowed, $ref = "" } = node.schema;
    if (Array.isArray(value)) for (const item of field.items) visit(item, node.items, enums);
    // An absent field that is required decodes as `""`, and its type's rules say what that is.
    else if (allowed && enums && value !== node.schema.default && !allowed.includes(value))
      field.unsupported(allowed);
    if (!isObject(value) || node.goType === "ObjectMeta") return;

    const rules = table.get($ref);
    for (const name in rules) if (name !== "$") check(field.at(name), rules[name]);
    for (const name in value) {
      const below = node.fields.get(name);
      if (!below || (typeof value[name] !== "object" && !below.schema.enum)) continue;
      const view = viewAmong(getField(rules, name));
      const seen = view ? view(field.at(name)) : field.at(name);
      if (seen?.value !== undefined)
        visit(seen, below, enums && !(node === root && name === "status"));
    }
    check(field, rules?.$);
  };
  const errors: FieldError[] = [];
  visit(Field.of(review, errors), root, true);
  return errors;
}
