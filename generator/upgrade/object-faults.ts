import type { CrdVersion } from "../../runtime/manifests/index.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { validateRules } from "../../runtime/schema/cel/validate.js";
import { childPath, type FieldError } from "../../runtime/schema/field-errors.js";
import { DecodeError } from "../../runtime/schema/go-struct.js";
import { stepsOf, valueAt } from "../../runtime/schema/json.js";
import { prune, withDefaults } from "../../runtime/schema/structural.js";
import { validateEmbedded, validateListTypes } from "../../runtime/schema/validate-extensions.js";
import { validateValues } from "../../runtime/schema/validate-values.js";
import { deepEqual, type Fields, getField, isObject } from "../../runtime/util/json.js";

/** What the scale subresource asks of both numbers of replicas, on every write. */
export const REPLICAS = { type: "integer", minimum: 0, maximum: 2 ** 31 - 1 } as const;

/** The server's messages quote values, which may be secret, so only its reasons are passed on. */
const REASONS: Readonly<Record<string, string>> = {
  FieldValueRequired: "is missing",
  FieldValueTypeInvalid: "has the wrong type or format",
  FieldValueNotSupported: "is not in the enum",
  FieldValueDuplicate: "repeats an item",
  FieldValueTooLong: "is too long",
  FieldValueTooMany: "has too many entries",
};

/** A fault in words that hold nothing of the object. */
export function describeFault(
  { field = "", reason = "" }: Partial<FieldError>,
  ...schemas: JsonSchema[]
): string {
  return `${declaredPart(field, schemas)} ${getField(REASONS, reason) ?? "is invalid"}`;
}

/** A path as far as a schema declares it. What follows is a map's key, which is the user's data. */
export function declaredPart(path: string, schemas: readonly JsonSchema[]): string {
  function length(rest: string, { properties = {}, items }: JsonSchema): number {
    const index = /^\[\d+\]/.exec(rest)?.[0];
    if (index && items) return index.length + length(rest.slice(index.length), items);
    const matches = Object.entries(properties).filter(
      ([name]) => rest.startsWith(`.${name}`) && /^($|[.[])/.test(rest.slice(name.length + 1)),
    );
    const lengths = matches.map(
      ([name, field]) => name.length + 1 + length(rest.slice(name.length + 1), field),
    );
    return Math.max(0, ...lengths);
  }
  const known = path.slice(0, Math.max(1, ...schemas.map((each) => length(`.${path}`, each))) - 1);
  if (known === "") return "the object";
  return known === path ? path : `${known}[*]`;
}

/** The paths at which one value has something that another lacks or has otherwise. */
export function* lostPaths(before: unknown, after: unknown, path = ""): Iterable<string> {
  if (isObject(before) && isObject(after)) {
    for (const key in before)
      yield* lostPaths(before[key], getField(after, key), childPath(path, key));
  } else if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    for (const [i, item] of before.entries()) yield* lostPaths(item, after[i], `${path}[${i}]`);
  } else if (!deepEqual(before, after)) yield path;
}

/** What a new version would do to an object that an old one served, less what is wrong with it already. */
export function faultsOf(object: Fields, old: CrdVersion, next: CrdVersion): string[] {
  const schemas = [old, next].map(({ schema }) => schema.openAPIV3Schema);
  const schema = next.schema.openAPIV3Schema;
  let read: Fields, known: Fields;
  try {
    read = withDefaults(prune(object, schema, []), schema);
    // Gaining a field that is new harms no object.
    known = prune(read, old.schema.openAPIV3Schema, []);
  } catch (error) {
    if (error instanceof DecodeError) return ["an embedded resource would be unreadable"];
    throw error;
  }
  const [before, after] = [object, known].map((each) => ({ ...each, metadata: undefined }));
  const lost = new Set(lostPaths(before, after));
  const gained = [...lostPaths(after, before)].filter((path) => !lost.has(path));

  const identify = ({ field, reason, message }: FieldError): string => field + reason + message;
  const errorsAt = (value: Fields, { schema, subresources }: CrdVersion): FieldError[] =>
    errorsOf(value, schema.openAPIV3Schema, subresources);
  const errors = errorsAt(read, next);
  const earlier = new Set(errors.length > 0 ? errorsAt(object, old).map(identify) : []);
  const faults = [
    ...[...lost].map((path) => `${declaredPart(path, schemas)} would be dropped`),
    ...gained.map((path) => `${declaredPart(path, schemas)} would get a default`),
    ...errors.flatMap((error) =>
      earlier.has(identify(error)) ? [] : describeFault(error, ...schemas),
    ),
  ];
  return [...new Set(faults)];
}

/** Why the server would refuse an object. */
export function errorsOf(
  object: Fields,
  schema: JsonSchema,
  { scale }: CrdVersion["subresources"] = {},
): FieldError[] {
  const counts = scale ? [scale.specReplicasPath, scale.statusReplicasPath] : [];
  return [
    ...validateValues(object, schema, undefined),
    ...validateEmbedded(object, schema),
    ...validateListTypes(object, schema),
    ...counts.flatMap((path) => {
      const count = valueAt(object, stepsOf(path));
      return count === undefined ? [] : validateValues(count, REPLICAS, undefined, path.slice(1));
    }),
    // As if it were created again, and as if it were written back unchanged.
    ...validateRules(object, schema, undefined, []),
    ...validateRules(object, schema, object, []),
  ];
}
