import { ts } from "ts-morph";
import { limits } from "../../runtime/meta/reading/limits.js";
import type { Marker } from "./comment.js";
import { placeOf, refuse } from "./errors.js";
import { sourceTypeOfTemplate, typeOfValue } from "./literals.js";
import { isTypeDeclaration, notesOf, type TypeDeclaration } from "./notes.js";
import {
  asObject,
  extend,
  intersect,
  isAssignable,
  keysOf,
  lookUp,
  recordOf,
  utilities,
} from "./operators.js";
import type { Program } from "./program.js";
import {
  annotate,
  type Field,
  type Lazy,
  lazy,
  literalsOf,
  membersOf,
  NEVER,
  type SourceObject,
  OPEN_OBJECT,
  type SourceType,
  unionOf,
} from "./source-type.js";
import { refuseName, refuseType } from "./unsupported.js";
import { isAnnotation } from "./vocabulary.js";

/** What the type parameters in reach stand for, by name. */
type Scope = ReadonlyMap<string, Lazy>;

const KEYWORDS = new Map<ts.SyntaxKind, SourceType>([
  [ts.SyntaxKind.StringKeyword, { form: "string" }],
  [ts.SyntaxKind.NumberKeyword, { form: "number" }],
  [ts.SyntaxKind.BooleanKeyword, { form: "boolean" }],
  [ts.SyntaxKind.UndefinedKeyword, { form: "undefined" }],
  [ts.SyntaxKind.UnknownKeyword, { form: "unknown" }],
  [ts.SyntaxKind.AnyKeyword, { form: "unknown" }],
  [ts.SyntaxKind.ObjectKeyword, OPEN_OBJECT],
  [ts.SyntaxKind.NeverKeyword, NEVER],
]);

/** Reads types by their syntax. The compiler only resolves names and constants. */
export class TypeReader {
  readonly #program: Program;
  readonly #plainTypes = new Map<ts.Symbol, SourceType>();
  #depth = 0;

  constructor(program: Program) {
    this.#program = program;
  }

  /** A declared type. */
  declared(declaration: TypeDeclaration): SourceType {
    return this.#named(declaration.name, declaration.name, [], new Map());
  }

  #read(node: ts.TypeNode, scope: Scope): SourceType {
    if (++this.#depth > limits.depth) {
      refuse(placeOf(node), "this type is defined by itself; write out what it stands for");
    }
    const type = this.#interpret(node, scope);
    this.#depth--;
    return type;
  }

  #interpret(node: ts.TypeNode, scope: Scope): SourceType {
    const read = (part: ts.TypeNode): SourceType => this.#read(part, scope);
    const keyword = KEYWORDS.get(node.kind);
    if (keyword) return keyword;
    if (ts.isTypeReferenceNode(node)) {
      return this.#named(node, node.typeName, node.typeArguments ?? [], scope);
    }
    if (ts.isExpressionWithTypeArguments(node)) {
      return this.#named(node, node.expression, node.typeArguments ?? [], scope);
    }
    if (ts.isImportTypeNode(node) && node.qualifier && !node.isTypeOf) {
      return this.#named(node, node.qualifier, node.typeArguments ?? [], scope);
    }
    if (ts.isParenthesizedTypeNode(node)) return read(node.type);
    if (ts.isArrayTypeNode(node))
      return { form: "array", items: lazy(() => read(node.elementType)) };
    if (ts.isTypeLiteralNode(node)) return this.#members(node.members, scope);
    if (ts.isUnionTypeNode(node))
      return { form: "union", members: node.types.map(read), place: placeOf(node) };
    if (ts.isIntersectionTypeNode(node)) return node.types.map(read).reduce(intersect);
    if (ts.isTupleTypeNode(node)) return this.#tuple(node, scope);
    if (ts.isMappedTypeNode(node)) return this.#mapped(node, scope);
    if (ts.isConditionalTypeNode(node)) return this.#conditional(node, scope);
    if (ts.isIndexedAccessTypeNode(node)) {
      return lookUp(read(node.objectType), read(node.indexType), placeOf(node));
    }
    if (ts.isTypeOperatorNode(node) && node.operator !== ts.SyntaxKind.UniqueKeyword) {
      const isKeyOf = node.operator === ts.SyntaxKind.KeyOfKeyword;
      return isKeyOf ? keysOf(read(node.type), placeOf(node)) : read(node.type);
    }
    if (ts.isTemplateLiteralTypeNode(node)) {
      const spans = node.templateSpans.flatMap(({ type, literal }) => [
        read(type),
        literalsOf([literal.text]),
      ]);
      return sourceTypeOfTemplate([literalsOf([node.head.text]), ...spans], placeOf(node));
    }
    if (ts.isTypeQueryNode(node) || ts.isLiteralTypeNode(node)) {
      const { checker } = this.#program;
      return typeOfValue(checker.getTypeFromTypeNode(node), checker, node);
    }
    return refuseType(node);
  }

  #named(node: ts.Node, name: ts.Node, types: readonly ts.TypeNode[], scope: Scope): SourceType {
    const parameter = ts.isIdentifier(name) && scope.get(name.text);
    if (parameter) return parameter();
    const given = types.map((type) => lazy(() => this.#read(type, scope)));
    const symbol = this.#program.resolve(name);
    if (!symbol) {
      const [count, utility] = utilities.get(name.getText()) ?? refuseName(name, this.#program);
      if (count !== given.length) {
        refuse(placeOf(node), `${name.getText()} takes ${count} type arguments; give it that many`);
      }
      return utility(placeOf(node), ...given);
    }
    const cached = given.length === 0 ? this.#plainTypes.get(symbol) : undefined;
    const known = cached ?? this.#program.builtIn(symbol, given);
    if (known) return known;
    const type = this.#instantiate(symbol, given, node);
    if (given.length === 0) this.#plainTypes.set(symbol, type);
    return type;
  }

  #instantiate(symbol: ts.Symbol, given: readonly Lazy[], use: ts.Node): SourceType {
    const { checker } = this.#program;
    const declarations = symbol.declarations!.filter(isTypeDeclaration);
    const [first] = declarations;
    if (symbol.flags & (ts.SymbolFlags.Enum | ts.SymbolFlags.EnumMember)) {
      const members = typeOfValue(checker.getDeclaredTypeOfSymbol(symbol), checker, use);
      return annotate(members, first && notesOf(first));
    }
    if (!first || ts.isEnumDeclaration(first)) return refuseName(use, this.#program, symbol);

    const scope = new Map<string, Lazy>();
    first.typeParameters?.forEach(({ name, default: fallback }, index) => {
      const missing = `${symbol.name} needs a type for ${name.text}; give one, or a default`;
      if (!given[index] && !fallback) refuse(placeOf(use), missing);
      scope.set(name.text, given[index] ?? lazy(() => this.#read(fallback!, scope)));
    });
    if (ts.isTypeAliasDeclaration(first)) {
      return annotate(this.#read(first.type, scope), notesOf(first));
    }
    const parts = declarations.filter(ts.isInterfaceDeclaration);
    const bases = parts
      .flatMap(({ heritageClauses = [] }) => heritageClauses.flatMap(({ types }) => types))
      .map((base) => asObject(this.#read(base, scope), placeOf(base)));
    const own = parts.map((part) => ({
      ...this.#members(part.members, scope),
      notes: notesOf(part),
    }));
    const whole = [...bases, ...own].reduce(extend);
    // A base's description and the like are about the base, whereas its constraints carry on.
    const isKept = (marker: Marker): boolean =>
      !isAnnotation(marker.name) || own.some(({ notes }) => notes.markers.includes(marker));
    const description = own.find(({ notes }) => notes.description)?.notes.description;
    return { ...whole, notes: { description, markers: whole.notes!.markers.filter(isKept) } };
  }

  #members(members: readonly ts.TypeElement[], scope: Scope): SourceObject {
    const fields = new Map<string, Field>();
    let values: Lazy | undefined;
    for (const member of members) {
      const [place, notes] = [placeOf(member), notesOf(member)];
      if (ts.isIndexSignatureDeclaration(member)) {
        const type = lazy(() => annotate(this.#read(member.type, scope), notes));
        const keys = this.#read(member.parameters[0]?.type ?? refuseType(member), scope);
        ({ values } = recordOf(keys, () => ({ type, optional: true }), place));
        continue;
      }
      const name = member.name ? this.#nameOf(member.name) : refuseType(member);
      if (name === undefined) continue;
      if (fields.has(name)) refuse(place, `${name} is declared twice; keep one`);
      const declared = ts.isPropertySignature(member) ? member.type : undefined;
      const type = lazy(() => (declared ? this.#read(declared, scope) : refuseType(member)));
      fields.set(name, { type, optional: member.questionToken !== undefined, notes, place });
    }
    return { form: "object", fields, values };
  }

  /** Nothing for a symbol, which JSON leaves out. */
  #nameOf(name: ts.PropertyName): string | undefined {
    if (!ts.isComputedPropertyName(name)) return name.text;
    const type = this.#program.checker.getTypeAtLocation(name.expression);
    if (type.isStringLiteral() || type.isNumberLiteral()) return String(type.value);
    return type.flags & ts.TypeFlags.ESSymbolLike ? undefined : refuseType(name);
  }

  #tuple(node: ts.TupleTypeNode, scope: Scope): SourceType {
    const elements = node.elements.map((element) => {
      const named = ts.isNamedTupleMember(element) ? element : undefined;
      const isRest = ts.isRestTypeNode(element) || named?.dotDotDotToken !== undefined;
      const isOptional = ts.isOptionalTypeNode(element) || named?.questionToken !== undefined;
      const declared = named || isRest || isOptional ? (element as ts.RestTypeNode).type : element;
      const type = this.#read(declared, scope);
      const item = isRest ? lookUp(type, { form: "number" }, placeOf(declared)) : type;
      return { item, isRest, isRequired: !isRest && !isOptional };
    });
    const item = elements[0]?.item ?? refuseType(node);
    const isSame = (other: SourceType): boolean =>
      isAssignable(item, other) && isAssignable(other, item) && other.notes === item.notes;
    if (!elements.every((element) => isSame(element.item))) refuseType(node);
    const minItems = elements.filter(({ isRequired }) => isRequired).length;
    const limit = elements.some(({ isRest }) => isRest) ? {} : { maxItems: elements.length };
    return { form: "array", items: () => item, keywords: { minItems, ...limit } };
  }

  #mapped(node: ts.MappedTypeNode, scope: Scope): SourceType {
    const { type, questionToken, typeParameter } = node;
    const { constraint, name } = typeParameter;
    if (!type || !constraint || node.nameType) return refuseType(node);
    const isKeyOf =
      ts.isTypeOperatorNode(constraint) && constraint.operator === ts.SyntaxKind.KeyOfKeyword;
    // Mapping over `keyof T` keeps what the fields of T say of themselves, and leaves primitives alone.
    const source = isKeyOf ? this.#read(constraint.type, scope) : undefined;
    const place = placeOf(node);
    const valueAt = (key: SourceType): Lazy =>
      lazy(() =>
        this.#read(
          type,
          new Map(scope).set(name.text, () => key),
        ),
      );
    if (source?.form === "array") return { ...source, items: valueAt({ form: "number" }) };
    if (source && !membersOf(source).some(({ form }) => form === "object")) return source;
    const parameter = isKeyOf ? constraint.type.getText() : "";
    if (source?.form === "union" && scope.has(parameter)) {
      // A bare type parameter is mapped one member at a time.
      return unionOf(
        membersOf(source).map((each) =>
          this.#mapped(
            node,
            new Map(scope).set(parameter, () => each),
          ),
        ),
      );
    }
    const object = source && asObject(source, place);
    const fieldOf = (key: SourceType): Field => {
      const field = key.form === "literal" ? object?.fields.get(String(key.value)) : undefined;
      const asked = questionToken && questionToken.kind !== ts.SyntaxKind.MinusToken;
      const optional = asked ?? field?.optional ?? false;
      return { type: valueAt(key), optional, place: field?.place ?? place };
    };
    return annotate(recordOf(this.#read(constraint, scope), fieldOf, place), object?.notes);
  }

  #conditional(node: ts.ConditionalTypeNode, scope: Scope): SourceType {
    const { checkType, extendsType, trueType, falseType } = node;
    const decide = (inner: Scope): SourceType => {
      const holds = isAssignable(this.#read(checkType, inner), this.#read(extendsType, inner));
      return this.#read(holds ? trueType : falseType, inner);
    };
    const name = checkType.getText();
    const parameter = scope.get(name);
    if (!parameter) return decide(scope);
    // A bare type parameter is tested one member at a time.
    return unionOf(
      membersOf(parameter()).map((each) => decide(new Map(scope).set(name, () => each))),
    );
  }
}
