import type { GlobalContext, SchemaObject } from "openapi-typescript";
import type TypeScript from "typescript";
import { type Type, visitReferences } from "../types/type.js";
import { transformSchemaObject, ts } from "./openapi-typescript.js";
import { escapeInvisible } from "./text.js";

const { factory } = ts;

const file = ts.createSourceFile("types.ts", "", ts.ScriptTarget.Latest);
const printer = ts.createPrinter(undefined, {
  // A kind may be called Record.
  substituteNode: (_, node) =>
    ts.isTypeReferenceNode(node) && node.typeArguments
      ? factory.createTypeReferenceNode("{ [key: string]: never }")
      : node,
});

/**
 * Whether a constant needs parentheses before `[]`. A list of a constant list would be taken for
 * that constant, and prettier's quick parser cannot read `-1[]`.
 */
const needsParentheses = (node: TypeScript.TypeNode): boolean =>
  ts.isTupleTypeNode(node) ||
  (ts.isArrayTypeNode(node) && node.elementType.kind === ts.SyntaxKind.NeverKeyword) ||
  (ts.isLiteralTypeNode(node) && ts.isPrefixUnaryExpression(node.literal));

const context: Partial<GlobalContext> = {
  defaultNonNullable: false,
  discriminators: { objects: {}, refsHandled: [] },
  postTransform: (node) =>
    needsParentheses(node) ? factory.createParenthesizedType(node) : undefined,
};

/** Writes types as TypeScript, each on one line, so that prettier breaks only what is too long. */
export class TypePrinter {
  readonly #printed = new Map<string, string>();

  /** `nameOf` says what to call the structs and shipped types in it. */
  print(type: Type, nameOf: (reference: Type, contained: boolean) => string): string {
    if ((type.struct || type.shipped) && !type.nullable) return nameOf(type, false);
    const names = new Map<unknown, string>();
    visitReferences(type, (reference, contained) =>
      names.set(reference, nameOf(reference, contained)),
    );
    const key = [type.key, ...names.values()].join(" ");
    let text = this.#printed.get(key);
    if (text === undefined) {
      const refer = (schema: unknown): TypeScript.TypeNode | undefined =>
        names.has(schema) ? factory.createTypeReferenceNode(names.get(schema)!) : undefined;
      const ctx = { ...context, transform: refer } as GlobalContext;
      const node = transformSchemaObject(type as unknown as SchemaObject, { path: "#", ctx });
      text = printer.printNode(ts.EmitHint.Unspecified, node, file);
      text = escapeInvisible(text.replace(/;\r?\n *\}/g, " }").replace(/\r?\n */g, " "));
      this.#printed.set(key, text);
    }
    return text;
  }
}
