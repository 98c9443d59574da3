import { ts } from "ts-morph";
import { closest, placeOf, refuse } from "./errors.js";
import type { Program } from "./program.js";

const FUNCTION = "objects hold data only, so remove it";
const BYTES = "use string with @format byte, which holds base64";
const MAP = "use Record<string, T>";
const SET = "use an array with @listType set";

const REMEDY_BY_SYNTAX = new Map([
  [ts.SyntaxKind.BigIntKeyword, "use number with @format int64"],
  [ts.SyntaxKind.TupleType, "a list's items all have one type, so use an object with named fields"],
  [ts.SyntaxKind.PropertySignature, "give the field a type"],
  [ts.SyntaxKind.SymbolKeyword, "use a union of string literals"],
  [ts.SyntaxKind.ThisType, "a schema cannot be recursive, so mark the field @schemaless"],
  [ts.SyntaxKind.FunctionType, FUNCTION],
  [ts.SyntaxKind.ConstructorType, FUNCTION],
  [ts.SyntaxKind.MethodSignature, FUNCTION],
  [ts.SyntaxKind.CallSignature, FUNCTION],
]);

const REMEDY_BY_NAME = new Map(
  Object.entries({
    Date: "use string with @format date-time",
    URL: "use string with @format uri",
    RegExp: "use string",
    String: "use string",
    Number: "use number",
    Boolean: "use boolean",
    BigInt: "use number with @format int64",
    Function: FUNCTION,
    Promise: "use the type of its result",
    Map: MAP,
    ReadonlyMap: MAP,
    Set: SET,
    ReadonlySet: SET,
    Buffer: BYTES,
    Uint8Array: BYTES,
    ArrayBuffer: BYTES,
    Uppercase: "use string with @pattern",
    Lowercase: "use string with @pattern",
  }),
);

/** Refuses syntax that has no schema. */
export function refuseType(node: ts.Node): never {
  const remedy = REMEDY_BY_SYNTAX.get(node.kind) ?? "write out the plain type that it stands for";
  return refuse(placeOf(node), `a CRD cannot express \`${excerpt(node)}\`; ${remedy}`);
}

/** Refuses a name that does not resolve, or whose `symbol` is no interface, alias or enum. */
export function refuseName(name: ts.Node, { checker }: Program, symbol?: ts.Symbol): never {
  const [place, text] = [placeOf(name), excerpt(name)];
  if (symbol)
    refuse(place, `a CRD cannot express \`${text}\`; declare it as an interface or a type`);
  const remedy = REMEDY_BY_NAME.get(text);
  if (remedy) refuse(place, `a CRD cannot express \`${text}\`; ${remedy}`);

  const [first, member = first] = text.split(".") as [string, string?];
  const inReach = checker.getSymbolsInScope(name, ts.SymbolFlags.Type | ts.SymbolFlags.Alias);
  const declaration = inReach.find((each) => each.name === first)?.declarations?.[0];
  const from = ts.findAncestor(declaration, ts.isImportDeclaration)?.moduleSpecifier;
  if (!from) {
    const near = closest(
      text,
      inReach.map((each) => each.name),
    );
    refuse(
      place,
      `cannot find ${text}; ${near ? `did you mean ${near}?` : "declare or import it"}`,
    );
  }
  if (from.getText().includes("@kubernetes/client-node")) {
    refuse(place, `${text} is a class; import the type from "kubeloom/kubernetes/GROUP/VERSION"`);
  }
  const module = checker.getSymbolAtLocation(from);
  if (!module)
    refuse(place, `cannot find ${from.getText()}, which ${text} comes from; correct the import`);
  const near = closest(
    member,
    checker.getExportsOfModule(module).map((each) => each.name),
  );
  return refuse(
    place,
    `${from.getText()} has no type ${member} for a CRD; ${near ? `did you mean ${near}?` : "correct the import"}`,
  );
}

function excerpt(node: ts.Node): string {
  const text = node.getText().replace(/\s+/g, " ");
  return text.length > 80 ? `${text.slice(0, 77)}...` : text;
}
