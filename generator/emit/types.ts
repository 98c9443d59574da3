import type { Module } from "../model.js";
import { inheritedNames, NameScope, reservedWords } from "../names/scope.js";
import type { TypeLayout } from "../types/layout.js";
import { type NamedStruct, wordFor } from "../types/naming.js";
import { type Member, type Struct, type Type, unionOf, unknownType } from "../types/type.js";
import { declareReadType, type Names } from "./read-types.js";
import { ModuleImports } from "./references.js";
import { docComment, type ImportExtension, Imports, moduleOf, propertyName } from "./text.js";
import { TypePrinter } from "./type-printer.js";

/** The source of a module's `types.ts`. */
export function emitTypes(module: Module, layout: TypeLayout, extension: ImportExtension): string {
  const exports = layout.exports.get(module)!;
  const reads = layout.reads.get(module)!;
  const scope = new NameScope([
    ...reservedWords,
    ...exports.map(({ name }) => name),
    ...reads.values(),
  ]);
  const shipped = new Imports(scope);
  const others = new ModuleImports(module, scope);
  const printer = new TypePrinter();
  const nested = new Map(
    exports.map(({ owner, struct, word, name }) => [`${owner.id} ${struct.id} ${word}`, name]),
  );

  function declaredName(struct: Struct): string {
    const { module: home, name } = layout.declarations.get(struct)!;
    return home === module ? name : others.use(home, name);
  }

  /** A field's type, in which a shared struct goes by the name that it has in this place. */
  function print(type: Type, owner: Struct, field: string): string {
    return printer.print(type, ({ struct, shipped: name }, contained) => {
      if (!struct) return shipped.use(name!);
      return (
        nested.get(`${owner.id} ${struct.id} ${wordFor(field, contained)}`) ?? declaredName(struct)
      );
    });
  }

  function memberType({ name, type, optional }: Member, owner: Struct): string {
    // Where such a field is left out, the compiler sees the one that every object inherits.
    const inherits = optional && type !== unknownType && inheritedNames.includes(name);
    return print(type, owner, name) + (inherits ? ` | globalThis.Object["${name}"]` : "");
  }

  function narrowing(variants: NonNullable<Struct["variants"]>, owner: Struct): string {
    const field = (member: Member): string =>
      `${propertyName(member.name)}${member.optional ? "?" : ""}: ${memberType(member, owner)}`;
    return variants.map((members) => `{ ${members.map(field).join("; ")} }`).join(" | ");
  }

  function declare({ name, struct, owner }: NamedStruct): string {
    const { members, rest, base } = struct;
    // An interface would not pass for an object of unknown fields, such as an embedded resource.
    const heading = base ? `interface ${name} extends ${shipped.use(base)}` : `type ${name} =`;
    let text = `${docComment(struct)}export ${heading} {\n`;
    for (const member of members) {
      const key = propertyName(member.name) + (member.optional ? "?" : "");
      text += `${docComment(member, "  ")}  ${key}: ${memberType(member, owner)};\n`;
    }
    const read = struct.owner?.isKind && [...reads].find(([each]) => each.struct === struct);
    // An index signature of one type would have to cover this field too.
    if (
      read &&
      (rest ?? unknownType) === unknownType &&
      !members.some(({ name }) => name === "~read")
    ) {
      text += `  /** Never present. It names the type that a read has. */\n`;
      text += `  "~read"?: ${shipped.use("ReadAs")}<${read[1]}, ${name}>;\n`;
    }
    if (rest) {
      // An index signature has to cover the declared fields too.
      const values = unionOf([rest, ...members.map(({ type }) => type)]);
      const optional = members.filter((member) => member.optional);
      const isAny =
        values === unknownType || optional.some(({ name }) => inheritedNames.includes(name));
      const type = isAny
        ? "unknown"
        : print(values, owner, "value") + (optional.length ? " | undefined" : "");
      text += `  [key: string]: ${type};\n`;
    }
    if (struct.variants) return `${text}} & (${narrowing(struct.variants, owner)});`;
    return text + (base ? "}" : "};");
  }

  const blocks: string[] = [];
  const aliases: string[] = [];
  for (const named of exports) {
    const { name, struct } = named;
    const declared = declaredName(struct);
    if (declared !== name) aliases.push(`export type ${name} = ${declared};`);
    else blocks.push(declare(named));
    // A kind need not be an identifier.
    if (struct.owner?.isKind && struct.owner.name !== name) {
      blocks.push(`export type { ${name} as ${propertyName(struct.owner.name)} };`);
    }
  }
  if (aliases.length > 0)
    blocks.push(`// The same shapes under their other names.\n${aliases.join("\n")}`);
  const local: Names = {
    shipped: (name) => shipped.use(name),
    embedded: ({ from, name }) =>
      from === "kubeloom" ? shipped.use(name) : others.useBuiltIn(from, name),
    read: (read) =>
      reads.get(read) ?? others.use(read.module, layout.reads.get(read.module)!.get(read)!),
    written: (type) =>
      printer.print(type, ({ struct, shipped: name }) =>
        struct ? declaredName(struct) : shipped.use(name!),
      ),
  };
  const filled = [...reads.keys()].map((read) =>
    declareReadType(read, declaredName(read.struct), local),
  );
  if (filled.length > 0)
    blocks.push(
      `// The same types as they are read, with what the server fills in.\n${filled.join("\n")}`,
    );
  const names = shipped.specifiers;
  const imports = [
    ...(names.length ? [`import type { ${names.join(", ")} } from "kubeloom";`] : []),
    ...others.statements(extension),
  ];
  return moduleOf([imports, ...blocks.map((block) => [block])]);
}
