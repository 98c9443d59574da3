import type { Embedded } from "../types/embedded.js";
import type { ReadField, ReadType } from "../types/read-types.js";
import type { Type } from "../types/type.js";
import { propertyName, quote } from "./text.js";

/** What the module that is being written calls things. */
export interface Names {
  shipped(name: string): string;
  embedded(type: Embedded): string;
  read(type: ReadType): string;
}

const isAlways = ({ member, isFilled }: ReadField): boolean => isFilled || !member.optional;

/** The declaration of a read type, given the name of the struct that it says more of. */
export function declareReadType(read: ReadType, declared: string, names: Names): string {
  /** `written` says the declared type, for what may be added to a list. */
  function print(type: Type, inner: ReadType, written: string): string {
    const { items, additionalProperties: values } = type;
    const part = `(${written} & {})[${items ? "number" : "string"}]`;
    const text = items
      ? `${names.shipped("FilledList")}<${print(items, inner, part)}, ${written}>`
      : values
        ? `{ [key: string]: ${print(values, inner, part)} }`
        : names.read(inner);
    return type.nullable ? `${text} | null` : text;
  }

  function redeclare(field: ReadField): string[] {
    const { member, inner, original } = field;
    if (!inner && !original) return [];
    const key = propertyName(member.name);
    const written = `${declared}[${quote(member.name)}]`;
    const type = inner
      ? print(member.type, inner, written)
      : `${names.embedded(original!)}[${quote(member.name)}] & {}${member.type.nullable ? " | null" : ""}`;
    // No accessor can be optional, or have this name.
    if (!isAlways(field) || member.name === "constructor") return [`${key}: ${type};`];
    return [`get ${key}(): ${type};`, `set ${key}(value: ${written});`];
  }

  const present = read.fields
    .filter(({ inner, original }) => !inner && !original)
    .map(({ member }) => quote(member.name));
  const always = [
    ...(read.hasGeneration ? [`metadata: ${declared}["metadata"] & { generation: number };`] : []),
    ...read.fields.filter(isAlways).flatMap(redeclare),
  ];
  const sometimes = read.fields.filter((field) => !isAlways(field)).flatMap(redeclare);
  const literal = (members: string[]): string =>
    members.length ? `{ ${members.join(" ")} }` : "unknown";
  const parts = [declared, present.join(" | ") || "never", literal(always), literal(sometimes)];
  while (parts.length > 2 && parts.at(-1) === "unknown") parts.pop();
  return `export type ${names.read(read)} = ${names.shipped("Filled")}<${parts.join(", ")}>;`;
}
