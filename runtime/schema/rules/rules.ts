import { getField, isObject } from "../../util/json.js";
import { type ByType, typesOf } from "../by-type.js";
import type { FieldError } from "../field-errors.js";
import type { SchemaNode } from "../schema-node.js";
import { Field } from "./field.js";

/** Reports the faults of a field. It is called for an absent one too. */
export type Check = (field: Field) => void;

/** One check, or several that all run. */
export type Checks = Check | readonly Check[];

/**
 * The checks of one Go type by field, with `$` for those of the whole value. They run wherever the
 * type occurs. A field needs none for the `enum` of its schema, which holds everywhere but in `status`.
 */
export type TypeRules = Readonly<Record<string, Checks>>;

/** The rules of the types of one API package, such as `core.v1`. */
export const rulesOf = typesOf<TypeRules>;

/** Among a field's checks, turns off its schema's `enum` and the rules of every type in it. */
export const unchecked: Check = () => {};

/** Runs checks on a field. */
export function check(field: Field, checks: Checks | undefined): void {
  if (typeof checks === "function") checks(field);
  else for (const each of checks ?? []) each(field);
}

/** The faults that a table of rules finds in an object, which may replace `old`. */
export function checkRules(
  object: unknown,
  old: unknown,
  node: SchemaNode,
  table: ByType<TypeRules>,
): FieldError[] {
  const visit = (field: Field, node: SchemaNode, enums: boolean): void => {
    const { value } = field;
    const { enum: allowed, $ref = "" } = node.schema;
    if (Array.isArray(value)) for (const item of field.items) visit(item, node.items, enums);
    else if (allowed && enums && field.isSet && !allowed.includes(value))
      field.unsupported(allowed);
    if (!isObject(value) || node.goType === "ObjectMeta") return;

    const rules = table.get($ref);
    for (const name in rules) check(name === "$" ? field : field.at(name), rules[name]);
    for (const name in value) {
      const below = node.fields.get(name);
      if (!below || (typeof value[name] !== "object" && !below.schema.enum)) continue;
      if (![getField(rules, name)].flat().includes(unchecked))
        visit(field.at(name), below, enums && !(value === object && name === "status"));
    }
  };
  const errors: FieldError[] = [];
  visit(Field.of(object, old, errors), node, true);
  return errors;
}
