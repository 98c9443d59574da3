import { createRequire } from "node:module";
import type { GlobalContext, SchemaObject, transformSchemaObject } from "openapi-typescript";
import type TypeScript from "typescript";
import { type Type, visitReferences } from "../types/shape.js";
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

const context: Partial<GlobalContext> = {
  defaultNonNullable: false,
  discriminators: { objects: {}, refsHandled: [] },
  // Otherwise a list of some constant list is taken for the constant itself.
  postTransform: (node) =>
    ts.isTupleTypeNode(node) ||
    (ts.isArrayTypeNode(node) && node.elementType.kind === ts.SyntaxKind.NeverKeyword)
      ? factory.createParenthesizedType(node)
      : undefined,
};

/** Writes types as TypeScript, each on one line, so that prettier breaks only what is too long. */
export class TypePrinter {
  readonly #printed = new Map<string, string>();

  /** `nameOf` says what to call the shapes and shipped types in it. */
  print(type: Type, nameOf: (reference: Type, contained: boolean) => string): string {
    if ((type.shape || type.shipped) && !type.nullable) return nameOf(type, false);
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
      const node = transform(type as unknown as SchemaObject, { path: "#", ctx });
      text = printer.printNode(ts.EmitHint.Unspecified, node, file);
      text = escapeInvisible(text.replace(/;\r?\n *\}/g, " }").replace(/\r?\n */g, " "));
      this.#printed.set(key, text);
    }
    return text;
  }
}
