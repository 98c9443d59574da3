import type { Embedded } from "../types/embedded.js";
import type { ReadField, ReadType } from "../types/read-types.js";
import type { Type } from "../types/type.js";
import { propertyName, quote } from "./text.js";

/** What the module that is being written calls things. */
export interface Names {
  shipped(name: string): string;
  embedded(type: Embedded): string;
  read(type: ReadType): string;
  /** A type as it is declared in a struct that is being read. */
  written(type: Type): string;
}

const isAlways = ({ member, isFilled }: ReadField): boolean => isFilled || !member.optional;

/** An object type with a line for each member. */
const literal = (members: string[]): string =>
  members.length ? `{\n${members.map((member) => `  ${member}\n`).join("")}}` : "unknown";

/** The declaration of a read type, given the name of the struct that it says more of. */
export function declareReadType(read: ReadType, declared: string, names: Names): string {
  function print(type: Type, inner: ReadType): string {
    const { items, additionalProperties: values } = type;
    const text = items
      ? `${names.shipped("FilledList")}<${print(items, inner)}, ${names.written(items)}>`
      : values
        ? `{ [key: string]: ${print(values, inner)} }`
        : names.read(inner);
    return type.nullable ? `${text} | null` : text;
  }

  function readType({ member: { name, type }, inner, original }: ReadField): string {
    if (inner) return print(type, inner);
    if (!original) return names.written(type);
    return `${names.embedded(original)}[${quote(name)}] & {}${type.nullable ? " | null" : ""}`;
  }

  const property = (field: ReadField): string =>
    `${propertyName(field.member.name)}: ${readType(field)};`;

  function accessors(field: ReadField): string[] {
    const { name, type, optional } = field.member;
    // No accessor can have this name.
    if (name === "constructor") return [property(field)];
    const key = propertyName(name);
    const written = names.written(type) + (optional ? " | undefined" : "");
    return [`get ${key}(): ${readType(field)};`, `set ${key}(value: ${written});`];
  }

  const generation = read.hasGeneration
    ? [`metadata: ${declared}["metadata"] & { generation: number };`]
    : [];
  const declare = (generic: string, parts: string[], rest = ""): string =>
    `export type ${names.read(read)} = ${names.shipped(generic)}<${[declared, ...parts].join(", ")}>${rest};`;

  if (read.struct.variants) {
    const present = read.fields.filter(({ isFilled }) => isFilled);
    const within = read.fields.filter(({ inner, original }) => inner ?? original);
    return declare(
      "FilledUnion",
      [
        present.map(({ member }) => quote(member.name)).join(" | ") || "never",
        literal(within.map(property)),
      ],
      generation.map((member) => ` & { ${member} }`).join(""),
    );
  }
  const always = literal([...generation, ...read.fields.filter(isAlways).flatMap(accessors)]);
  const sometimes = read.fields.filter((field) => !isAlways(field)).flatMap(accessors);
  return sometimes.length > 0
    ? declare("Settable", [always, literal(sometimes)])
    : declare("Filled", [always]);
}
