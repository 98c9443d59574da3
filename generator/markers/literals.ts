import { ts } from "ts-morph";
import { type Place, placeOf, refuse } from "./errors.js";
import { type Field, literalsOf, membersOf, type SourceType, unionOf } from "./source-type.js";

/** The type of a constant or an enum, whose type the compiler has to work out. */
export function typeOfValue(type: ts.Type, checker: ts.TypeChecker, node: ts.Node): SourceType {
  const of = (part: ts.Type): SourceType => typeOfValue(part, checker, node);
  const is = (flags: ts.TypeFlags): boolean => (type.flags & flags) !== 0;
  if (type.isStringLiteral() || type.isNumberLiteral()) return literalsOf([type.value]);
  if (is(ts.TypeFlags.BooleanLiteral)) return literalsOf([checker.typeToString(type) === "true"]);
  if (type.isUnion()) return unionOf(type.types.map(of));
  if (is(ts.TypeFlags.String)) return { form: "string" };
  if (is(ts.TypeFlags.Number)) return { form: "number" };
  if (is(ts.TypeFlags.Null)) return { form: "null" };
  if (checker.isTupleType(type)) {
    const items = checker.getTypeArguments(type as ts.TypeReference);
    return { form: "array", items: () => unionOf(items.map(of)) };
  }
  const properties = is(ts.TypeFlags.Object) ? type.getProperties() : [];
  if (properties.length === 0) {
    refuse(
      placeOf(node),
      `${node.getText()} is not a constant; declare it \`as const\`, or write the type out`,
    );
  }
  const fieldOf = (property: ts.Symbol): Field => ({
    type: () => of(checker.getTypeOfSymbol(property)),
    optional: (property.flags & ts.SymbolFlags.Optional) !== 0,
  });
  return { form: "object", fields: new Map(properties.map((each) => [each.name, fieldOf(each)])) };
}

/** A pattern that matches exactly this text. */
export function escapePattern(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}

const MOST_COMBINATIONS = 10_000;

/** A template literal type: every combination if there are few, else a pattern. */
export function sourceTypeOfTemplate(parts: readonly SourceType[], place: Place): SourceType {
  const choices = parts.map(membersOf);
  const isFew = choices.reduce((count, { length }) => count * length, 1) <= MOST_COMBINATIONS;
  if (isFew && choices.flat().every((choice) => choice.form === "literal")) {
    const texts = choices.map((part) => part.map((choice) => String((choice as Literal).value)));
    return literalsOf(
      texts.reduce((heads, tails) => heads.flatMap((a) => tails.map((b) => a + b))),
    );
  }
  const patterns = choices.map((part) => {
    const alternatives = part.map((choice) => patternOf(choice, place));
    return alternatives.length === 1 ? alternatives[0] : `(?:${alternatives.join("|")})`;
  });
  return { form: "string", keywords: { pattern: `^${patterns.join("")}$` } };
}

type Literal = Extract<SourceType, { form: "literal" }>;

function patternOf(part: SourceType, place: Place): string {
  if (part.form === "literal") return escapePattern(String(part.value));
  if (part.form === "boolean") return "(?:true|false)";
  if (part.form === "number") return String.raw`[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`;
  if (part.form === "string") return part.keywords?.pattern?.slice(1, -1) ?? String.raw`[\s\S]*`;
  return refuse(place, "a CRD cannot express this template; use string with @pattern");
}
