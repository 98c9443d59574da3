import { createRequire } from "node:module";
import type { GlobalContext, SchemaObject, transformSchemaObject } from "openapi-typescript";
import type TypeScript from "typescript";
import type { Type } from "../types/shape.js";
import { escapeInvisible } from "./text.js";

// `import` would first scan all of the compiler for its exports, and the package's main module
// would load a whole OpenAPI validator. Together they take longer than generating does.
const require = createRequire(import.meta.url);
const transformPath = require.resolve("openapi-typescript/dist/transform/schema-object.cjs");
const { default: transform } = require(transformPath) as { default: typeof transformSchemaObject };
const ts = createRequire(transformPath)("typescript") as typeof TypeScript;
const { factory } = ts;

const file = ts.createSourceFile("types.ts", "", ts.ScriptTarget.Latest);
const printer = ts.createPrinter(undefined, {
  // A kind may be called Record.
  substituteNode: (_, node) =>
    ts.isTypeReferenceNode(node) && node.typeArguments
      ? factory.createTypeReferenceNode("{ [key: string]: never }")
      : node,
});

/** Makes a function that writes types as TypeScript, given what to call shapes and shipped types. */
export function typePrinter(nameOf: (reference: Type) => string): (type: Type) => string {
  const context: Partial<GlobalContext> = {
    defaultNonNullable: false,
    discriminators: { objects: {}, refsHandled: [] },
    transform(schema) {
      const type = schema as unknown as Type;
      return type.shape || type.shipped ? factory.createTypeReferenceNode(nameOf(type)) : undefined;
    },
    // Otherwise a list of some constant list is taken for the constant itself.
    postTransform: (node) =>
      ts.isTupleTypeNode(node) ||
      (ts.isArrayTypeNode(node) && node.elementType.kind === ts.SyntaxKind.NeverKeyword)
        ? factory.createParenthesizedType(node)
        : undefined,
  };
  const printed = new Map<string, string>();
  return (type) => {
    if ((type.shape || type.shipped) && !type.nullable) return nameOf(type);
    let text = printed.get(type.key);
    if (text === undefined) {
      const node = transform(type as unknown as SchemaObject, {
        path: "#",
        ctx: context as GlobalContext,
      });
      text = printer.printNode(ts.EmitHint.Unspecified, node, file);
      // On one line, so that prettier breaks only what is too long.
      text = escapeInvisible(text.replace(/;\r?\n *\}/g, " }").replace(/\r?\n */g, " "));
      printed.set(type.key, text);
    }
    return text;
  };
}
