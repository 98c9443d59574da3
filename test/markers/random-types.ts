import fc from "fast-check";

/** A type's source, with its own account of which values it takes. */
export interface RandomType {
  source: string;
  markers: string[];
  /** The named types that `source` uses. */
  declarations: string[];
  accepts(value: unknown): boolean;
  /** Values that are mostly right or nearly so. */
  values: fc.Arbitrary<unknown>;
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isDistinct = (values) =>
  new Set(values.map((each) => JSON.stringify(each))).size === values.length;
const comment = ({ markers }) => (markers.length > 0 ? `/** ${markers.join(" ")} */ ` : "");
const leaf = (source, markers, accepts, values): RandomType => ({
  source,
  markers,
  declarations: [],
  accepts,
  values,
});

const texts = fc.constantFrom("", "a", "ab", "abc", "B", "yes", "1", "é😀", "a b");
const numbers = fc.constantFrom(-1, 0, 1, 2, 3, 4, 6, 0.5, 2.5);
// No null: the server drops one that a field does not allow, instead of refusing it.
const strays = fc.constantFrom("x", 7, true, [7], { stray: 1 });
const range = fc
  .tuple(fc.nat(2), fc.integer({ min: 1, max: 3 }))
  .map(([low, span]) => [low, low + span]);

let names = 0;
const freshName = () => `T${names++}`;

const leaves = fc.oneof(
  fc.constant(leaf("boolean", [], (value) => typeof value === "boolean", fc.boolean())),
  fc.constant(
    leaf(
      "IntOrString",
      [],
      (value) => Number.isInteger(value) || typeof value === "string",
      fc.oneof(texts, numbers),
    ),
  ),
  fc.constant(
    leaf("Record<string, unknown>", [], isObject, fc.dictionary(texts, strays, { maxKeys: 2 })),
  ),
  range.map(([low, high]) =>
    leaf(
      "string",
      [`@minLength ${low}`, `@maxLength ${high}`],
      (value) => typeof value === "string" && [...value].length >= low && [...value].length <= high,
      texts,
    ),
  ),
  fc
    .constantFrom("^[a-z]+$", "b", "^\\S*$", "^(yes|1)$")
    .map((pattern) =>
      leaf(
        "string",
        [`@pattern ${pattern}`],
        (value) => typeof value === "string" && new RegExp(pattern).test(value),
        texts,
      ),
    ),
  fc
    .tuple(range, fc.boolean(), fc.boolean())
    .map(([[low, high], isWhole, isOpen]) =>
      leaf(
        "number",
        [
          isWhole ? "@integer" : "@type number",
          `@minimum ${low}`,
          `@${isOpen ? "exclusiveMaximum" : "maximum"} ${high}`,
        ],
        (value) =>
          typeof value === "number" &&
          (!isWhole || Number.isInteger(value)) &&
          value >= low &&
          (isOpen ? value < high : value <= high),
        numbers,
      ),
    ),
  fc
    .constantFrom(texts, numbers)
    .chain((pool) =>
      fc
        .uniqueArray(pool, { minLength: 1, maxLength: 4 })
        .map((members) =>
          leaf(
            members.map((each) => JSON.stringify(each)).join(" | "),
            [],
            (value) => members.includes(value),
            fc.oneof(fc.constantFrom(...members), pool),
          ),
        ),
    ),
);

/** The same type under a name, which carries its markers. */
function aliased(type: RandomType): RandomType {
  const name = freshName();
  const declarations = [...type.declarations, `${comment(type)}type ${name} = ${type.source};`];
  return { ...type, source: name, markers: [], declarations };
}

const orStray = ({ values }) =>
  fc.oneof({ weight: 12, arbitrary: values }, { weight: 1, arbitrary: strays });

function listOf(given: RandomType, [low, high], isSet: boolean): RandomType {
  const item = aliased(given);
  return {
    source: `${item.source}[]`,
    markers: [`@minItems ${low}`, `@maxItems ${high}`, ...(isSet ? ["@listType set"] : [])],
    declarations: item.declarations,
    accepts: (value) =>
      Array.isArray(value) &&
      value.length >= low &&
      value.length <= high &&
      value.every(item.accepts) &&
      (!isSet || isDistinct(value)),
    values: fc.array(orStray(item), { maxLength: 3 }),
  };
}

function mapOf(given: RandomType): RandomType {
  const item = aliased(given);
  return {
    source: `Record<string, ${item.source}>`,
    markers: [],
    declarations: item.declarations,
    accepts: (value) => isObject(value) && Object.values(value).every(item.accepts),
    values: fc.dictionary(texts, orStray(item), { maxKeys: 2 }),
  };
}

/** An object type, written in one of the ways that TypeScript has. */
function objectOf(fields, style): RandomType {
  const typeOf = ({ type, isNullable }) => `${type.source}${isNullable ? " | null" : ""}`;
  const member = (field, type = typeOf(field)) =>
    `${comment(field.type)}"${field.name}"${field.isOptional ? "?" : ""}: ${type};`;
  const body = (list) => `{ ${list.map((field) => member(field)).join(" ")} }`;
  const [first, ...rest] = fields;
  const [name, base] = [freshName(), freshName()];
  const declaration = {
    plain: `interface ${name} ${body(fields)}`,
    extends: `interface ${base} ${body([first])}\ninterface ${name} extends ${base} ${body(rest)}`,
    generic: `interface ${base}<V> { ${member(first, "V")} }\ninterface ${name} extends ${base}<${typeOf(first)}> ${body(rest)}`,
    intersection: `type ${name} = ${fields.map((field) => body([field])).join(" & ")};`,
    omit: `interface ${base} ${body(fields)}\ntype ${name} = Omit<${base} & { gone: string }, "gone">;`,
  }[style];
  const valuesOf = ({ type, isNullable }) =>
    isNullable ? fc.option(orStray(type)) : orStray(type);
  return {
    source: name,
    markers: [],
    declarations: [...fields.flatMap(({ type }) => type.declarations), declaration],
    accepts: (value) =>
      isObject(value) &&
      Object.keys(value).every((key) => fields.some((field) => field.name === key)) &&
      fields.every(({ name, type, isOptional, isNullable }) =>
        value[name] === undefined
          ? isOptional
          : value[name] === null
            ? isNullable
            : type.accepts(value[name]),
      ),
    values: fc.record(Object.fromEntries(fields.map((field) => [field.name, valuesOf(field)])), {
      requiredKeys: [],
    }),
  };
}

/** Types with markers, a few levels deep. */
export const randomTypes: fc.Arbitrary<RandomType> = fc
  .letrec((tie) => ({
    type: fc.oneof(
      { maxDepth: 3, depthSize: "medium" },
      leaves,
      fc.tuple(leaves, range).map(([item, size]) => listOf(item, size, true)),
      fc.tuple(tie("type"), range).map(([item, size]) => listOf(item, size, false)),
      tie("type").map(mapOf),
      { weight: 2, arbitrary: tie("object") },
    ),
    object: fc
      .tuple(
        fc.uniqueArray(
          fc.record({
            name: fc.constantFrom("a", "b-c", "type", "items", "properties", "on"),
            type: tie("type"),
            isOptional: fc.boolean(),
            isNullable: fc.nat(3).map((n) => n === 0),
          }),
          { minLength: 1, maxLength: 3, selector: ({ name }) => name },
        ),
        fc.constantFrom("plain", "extends", "generic", "intersection", "omit"),
      )
      .map(([fields, style]) => objectOf(fields, style)),
  }))
  .type.map(aliased);

/** A type with some values to try on it. */
export const typesWithValues = randomTypes.chain((type) =>
  fc
    .array(orStray(type), { minLength: 6, maxLength: 6 })
    .map((values) => ({ type, values, [fc.toStringMethod]: () => type.source })),
);
