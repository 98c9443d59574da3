import type { JsonSchema } from "../../runtime/meta/schema.js";
import type { Marker, Notes } from "./comment.js";
import { refuse } from "./errors.js";
import { escapePattern } from "./literals.js";
import type { Site } from "./site.js";
import { primitiveOf, type SourceType } from "./source-type.js";
import { isAnnotation } from "./vocabulary.js";

/** What marks a value as an integer or a string. */
export function intOrString(): JsonSchema {
  return { anyOf: [{ type: "integer" }, { type: "string" }], "x-kubernetes-int-or-string": true };
}

/** Markers that ignore values of other types, and so may come from one side of `number | string`. */
const ONE_SIDED = /^(m(in|ax)(imum|Length)|exclusiveM\w+|multipleOf|pattern|integer|type|format)$/;

/** The notes of a union's members, which become the whole union's. */
export function sharedNotes(members: readonly SourceType[], site: Site): Notes {
  const markers = new Set(members.flatMap(({ notes }) => notes?.markers ?? []));
  const lacks = (member: SourceType, marker: Marker): boolean =>
    !member.notes?.markers.includes(marker);
  for (const marker of markers) {
    const marked = members.find((member) => !lacks(member, marker))!;
    const rivals = members.filter((member) => lacks(member, marker));
    const isApart = rivals.every((rival) => primitiveOf(rival) !== primitiveOf(marked));
    if (rivals.length === 0) continue;
    if (marked.form === "object") {
      // In a union of several object types, it stays with its member.
      const isOther = (rival: SourceType): boolean =>
        rival.form === "object" && rival.fields !== marked.fields;
      if (rivals.some(isOther)) markers.delete(marker);
      continue;
    }
    if (isAnnotation(marker.name) || (isApart && ONE_SIDED.test(marker.name))) continue;
    refuse(
      site.place,
      `${marker.spelling} is on only some members of the union at ${site.path}, which a CRD cannot express; use one plain type with markers that allow every member`,
    );
  }
  const description = members[0]?.notes?.description;
  const isShared = members.every(({ notes }) => notes?.description === description);
  return { description: isShared ? description : undefined, markers: [...markers] };
}

/** The schema of a primitive or of a union. Other unions than these have no structural schema. */
export function scalarSchema(members: readonly SourceType[], site: Site): JsonSchema {
  const types = [...new Set(members.map(primitiveOf))].sort();
  const of = (type: string): SourceType[] =>
    members.filter((member) => primitiveOf(member) === type);
  switch (types.join()) {
    case "string":
      return { type: "string", ...stringKeywords(members) };
    case "number":
      return numberSchema(members);
    case "boolean": {
      const values = valuesOf(members);
      return {
        type: "boolean",
        ...(values?.length === 1 && { enum: values }),
        ...members[0]!.keywords,
      };
    }
    case "number,string": {
      const numbers = valuesOf(of("number"));
      const values = valuesOf(members);
      if (!numbers) return { ...intOrString(), ...stringKeywords(of("string"), true) };
      if (values && numbers.every(Number.isInteger)) return { ...intOrString(), enum: values };
    }
  }
  const remedy = types.includes("object")
    ? "use one interface with an optional field for each choice, and @exactlyOneOf"
    : types.join() === "array"
      ? "use one array type"
      : "use one type, IntOrString, or unknown";
  const what = types.length === 1 ? `${types[0]} types` : types.join(" and ");
  return refuse(
    site.place,
    `${site.path} is a union of ${what}, which a CRD cannot express; ${remedy}`,
  );
}

function valuesOf(members: readonly SourceType[]): unknown[] | undefined {
  const values = members.flatMap((member) => (member.form === "literal" ? [member.value] : []));
  return values.length === members.length ? [...new Set(values)] : undefined;
}

function numberSchema(members: readonly SourceType[]): JsonSchema {
  const values = valuesOf(members);
  if (!values) return { type: "number", ...(members.length === 1 && members[0]!.keywords) };
  if (values.every(Number.isInteger)) return { type: "integer", enum: values };
  // The server rounds a value before it compares it with a whole member, so 0.5 would pass as 0.
  const anyOf = (values as number[]).map((value) => ({ minimum: value, maximum: value }));
  return { type: "number", enum: values, ...(values.some(Number.isInteger) && { anyOf }) };
}

/** Beside integers an `enum` would refuse them all, whereas a pattern only looks at strings. */
function stringKeywords(members: readonly SourceType[], besideIntegers = false): JsonSchema {
  const values = valuesOf(members);
  const { keywords } = members[0]!;
  if (values && !besideIntegers) return { ...keywords, enum: values };
  if (members.length === 1 && !values) return { ...keywords };
  const patterns = members.map((member) =>
    member.form === "literal"
      ? `^${escapePattern(String(member.value))}$`
      : member.keywords?.pattern,
  );
  return patterns.includes(undefined) ? {} : { pattern: patterns.join("|") };
}
