import { getField } from "../../util/json.js";
import { messageOf } from "../../util/errors.js";
import { compilePattern } from "../keywords.js";
import { environment } from "./environment.js";
import { cel, type Expr } from "./library.js";
import { type Macro, MACROS } from "./macros.js";
import { escapeName, unescapeName } from "./names.js";
import { CompileError, MAX_DEPTH, nameOf, optionalEntry, optionalField, parse } from "./parse.js";
import {
  DYN,
  join,
  resultOfCall,
  showType,
  type Type,
  typeNamed,
  typeOfSchema,
  UNSETTLED,
} from "./types.js";

/** An expression in the form that the library runs, with its type. */
export interface Checked {
  readonly expr: Expr;
  readonly type: Type;
}

/** What each name in scope stands for, given the scope in which it is used. */
export type Scope = ReadonlyMap<string, (at: Scope) => Checked>;

/** A rule reads a field that is not there, or that has no type. */
export class UnknownField extends CompileError {
  readonly field: string;
  /** The fields that are there, as a rule spells them. */
  readonly known: readonly string[];

  constructor(field: string, { schema }: Type) {
    super(`undefined field '${field}'`);
    this.field = field;
    this.known = Object.keys(schema?.properties ?? {}).flatMap((name) => escapeName(name) ?? []);
  }
}

type Kind = Expr["exprKind"];
type Node<Case> = Extract<Kind, { case: Case }>["value"];

const BOOL = typeNamed("bool");
const ACCUMULATOR = "@result";
const TYPE_NAMES =
  /^(bool|bytes|double|int|list|map|null_type|optional_type|string|type|uint|net\.(IP|CIDR)|google\.protobuf\.(Duration|Timestamp))$/;
const CONSTANT_TYPES: Readonly<Record<string, string>> = {
  int64: "int",
  uint64: "uint",
  null: "null_type",
};

const node = (kind: Kind["case"], value: object): Expr =>
  ({ id: 0n, exprKind: { case: kind, value } }) as Expr;
const call = (name: string, ...args: Expr[]): Expr => node("callExpr", { function: name, args });
const list = (...elements: Expr[]): Expr => node("listExpr", { elements, optionalIndices: [] });
const constant = (value: string | bigint): Expr =>
  node("constExpr", {
    constantKind: { case: typeof value === "string" ? "stringValue" : "int64Value", value },
  });
const optional = (type: Type): Type => typeNamed("optional_type", type);

/** A variable that the library knows by a name. */
export const variable = (name: string, type: Type): Checked => ({
  expr: node("identExpr", { name }),
  type,
});

function fail(problem: string): never {
  throw new CompileError(problem);
}

function expectType(type: Type, expected: Type): Type {
  return (
    join(type, expected) ??
    fail(`expected type '${showType(expected)}' but found '${showType(type)}'`)
  );
}

/**
 * Types an expression as the server does, and rewrites what the library cannot run (optionals,
 * Kubernetes' macros, fields with a schema) into calls that it can. Throws `CompileError`.
 */
export class Checker {
  /** The functions that it has met which Kubernetes 1.34 takes in no new CRD. */
  readonly tooNew: string[] = [];
  #variables = 0;
  /** Only the arguments of `format` may be a list of mixed types. */
  #inFormat = 0;

  #depth = 0;

  check(expr: Expr | undefined, scope: Scope): Checked {
    if (++this.#depth > MAX_DEPTH) fail(`nested more than ${MAX_DEPTH} deep`);
    const checked = this.#checkNode(expr, scope);
    this.#depth--;
    return checked;
  }

  #checkNode(expr: Expr | undefined, scope: Scope): Checked {
    const kind = expr?.exprKind;
    const name = nameOf(expr) ?? "";
    if (TYPE_NAMES.test(name) && !scope.has(name.split(".")[0] as string))
      return { expr: call("internal.type", constant(name)), type: typeNamed("type") };
    switch (kind?.case) {
      case "constExpr":
        return { expr: expr as Expr, type: typeOfConstant(kind.value) };
      case "identExpr":
        return scope.get(name)?.(scope) ?? fail(`undeclared reference to '${name}'`);
      case "selectExpr":
        return select(this.check(kind.value.operand, scope), kind.value);
      case "callExpr":
        return this.#call(kind.value, scope);
      case "listExpr":
        return this.#list(kind.value, scope);
      case "structExpr":
        return this.#map(kind.value, scope);
      case "comprehensionExpr":
        return this.#loop(kind.value, scope);
      default:
        return fail("unsupported expression");
    }
  }

  #call({ function: name, target, args }: Node<"callExpr">, scope: Scope): Checked {
    const checkAll = (exprs: Expr[]): Checked[] => exprs.map((each) => this.check(each, scope));
    const qualified = `${nameOf(target)}.${name}`;
    if (environment().overloads.has(qualified))
      return this.#resolve(qualified, false, checkAll(args));
    const macro = target && getField(MACROS, `${name}/${args.length}`);
    if (macro) return this.#expand(macro, this.check(target, scope), args, scope);
    if (target) {
      this.#inFormat += Number(name === "format");
      const operands = checkAll([target, ...args]);
      this.#inFormat -= Number(name === "format");
      return this.#resolve(name, true, operands);
    }
    const key = name === "_[_]" && optionalEntry(args[1] as Expr);
    if (key) return this.#resolve("_[?_]", false, checkAll([args[0] as Expr, key]));
    const operands = checkAll(args);
    if (name === "_+_" && nameOf(args[0]) === ACCUMULATOR && operands[0]?.type.name === "list")
      return this.#resolve("internal.append", false, operands);
    return control(name, operands) ?? this.#resolve(name, false, operands);
  }

  #resolve(name: string, isMethod: boolean, operands: Checked[]): Checked {
    const [types, exprs] = [operands.map(({ type }) => type), operands.map(({ expr }) => expr)];
    const overloads =
      environment().overloads.get(name) ?? fail(`undeclared reference to '${name}'`);
    const fitting = overloads.flatMap((overload) => {
      const type =
        overload.isMethod === isMethod && resultOfCall(overload.params, overload.result, types);
      return type ? [{ ...overload, type }] : [];
    });
    const [first, second] = fitting;
    if (!first) {
      const shown = types.map(showType);
      const applied = `${isMethod ? `${shown.shift()}.` : ""}(${shown.join(", ")})`;
      fail(`found no matching overload for '${name}' applied to '${applied}'`);
    }
    if (first.isTooNew) this.tooNew.push(name.replace("internal.", ""));
    const isSettled = fitting.every(({ type }) => showType(type) === showType(first.type));
    const byName = {
      function: name,
      target: isMethod ? exprs[0] : undefined,
      args: exprs.slice(Number(isMethod)),
    };
    const expr = first.id && !second ? call(first.id, ...exprs) : node("callExpr", byName);
    checkLiteral(name, exprs, expr);
    return { expr, type: isSettled ? first.type : DYN };
  }

  #expand({ template, variables }: Macro, target: Checked, args: Expr[], scope: Scope): Checked {
    const names = args
      .slice(0, variables.length)
      .map(({ exprKind }) =>
        exprKind.case === "identExpr"
          ? exprKind.value.name
          : fail("argument must be a simple name"),
      );
    if (new Set(names).size < names.length) fail(`duplicate variable name: ${names[0]}`);
    const argument = (index: number) => (at: Scope) => {
      const inner = new Map(scope);
      names.forEach((name, i) =>
        inner.set(name, () => this.check(parse(variables[i] as string), at)),
      );
      return this.check(args[variables.length + index], inner);
    };
    const parts = { target: () => target, first: argument(0), second: argument(1) };
    return this.check(parse(template), new Map(Object.entries(parts)));
  }

  /** The one type of a literal's items, keys or values. */
  #common(types: Type[]): Type {
    return types.reduce((common, type) => {
      if (this.#inFormat > 0) return join(common, type) ?? DYN;
      const joined = expectType(type, common);
      const isExact = (each: Type): boolean => each === UNSETTLED || each.name === joined.name;
      return isExact(common) && isExact(type)
        ? joined
        : fail(`expected type '${showType(common)}' but found '${showType(type)}'`);
    }, UNSETTLED);
  }

  #list({ elements }: Node<"listExpr">, scope: Scope): Checked {
    const items = elements.map((each) => this.check(optionalEntry(each) ?? each, scope));
    const isOptional = (i: number): boolean => optionalEntry(elements[i] as Expr) !== undefined;
    const types = items.map(({ type }, i) => (isOptional(i) ? contentOf(type) : type));
    const type = typeNamed("list", this.#common(types));
    if (!items.some((_, i) => isOptional(i)))
      return { expr: list(...items.map(({ expr }) => expr)), type };
    const optionals = items.map(({ expr }, i) =>
      isOptional(i) ? expr : call("optional.of", expr),
    );
    return { expr: call("optional.unwrap", list(...optionals)), type };
  }

  #map({ messageName, entries }: Node<"structExpr">, scope: Scope): Checked {
    if (messageName) fail(`undeclared reference to '${messageName}'`);
    const pairs = entries.map(({ keyKind, value: given }) => {
      const optionalKey = optionalEntry(keyKind.value as Expr);
      const [key, value] = [
        this.check(optionalKey ?? (keyKind.value as Expr), scope),
        this.check(given, scope),
      ];
      const entry = optionalKey ? value.expr : call("optional.of", value.expr);
      return {
        key,
        type: optionalKey ? contentOf(value.type) : value.type,
        expr: list(key.expr, entry),
      };
    });
    const [keys, values] = [pairs.map(({ key }) => key.type), pairs.map(({ type }) => type)];
    return {
      expr: call("internal.map", list(...pairs.map(({ expr }) => expr))),
      type: typeNamed("map", this.#common(keys), this.#common(values)),
    };
  }

  #loop(loop: Node<"comprehensionExpr">, scope: Scope): Checked {
    const [range, start] = [this.check(loop.iterRange, scope), this.check(loop.accuInit, scope)];
    if (!/^(list|map|dyn|unsettled)$/.test(range.type.name))
      fail(
        `expression of type '${showType(range.type)}' cannot be range of a comprehension (must be list, map, or dynamic)`,
      );
    // A name of its own keeps a macro's variable from hiding the user's.
    const iterVar = `@${this.#variables++}`;
    const inner = new Map(scope)
      .set(loop.iterVar, () => variable(iterVar, range.type.params[0] ?? DYN))
      .set(loop.accuVar, () => variable(loop.accuVar, start.type));
    const step = this.check(loop.loopStep, inner);
    inner.set(loop.accuVar, () => variable(loop.accuVar, step.type));
    const [condition, result] = [
      this.check(loop.loopCondition, inner),
      this.check(loop.result, inner),
    ];
    const cost = constant(condition.expr.exprKind.case === "constExpr" ? 1n : 3n);
    const expr = node("comprehensionExpr", {
      ...loop,
      iterVar,
      iterRange: range.expr,
      loopCondition: call("internal.spend", condition.expr, cost),
      loopStep: step.expr,
      result: result.expr,
    });
    return { expr, type: result.type };
  }
}

const contentOf = (type: Type): Type => expectType(type, optional(UNSETTLED)).params[0] ?? DYN;

function typeOfConstant({
  constantKind: { case: kind = "nullValue", value },
}: Node<"constExpr">): Type {
  const wrap = kind === "int64Value" ? BigInt.asIntN : BigInt.asUintN;
  if (typeof value === "bigint" && wrap(64, value) !== value)
    fail(`${value} is too large a literal`);
  const name = kind.replace("Value", "");
  return typeNamed(CONSTANT_TYPES[name] ?? name);
}

/** The operators that do not evaluate all their operands. */
function control(name: string, operands: Checked[]): Checked | undefined {
  const [first, second, third] = operands.map(({ type }) => type) as [Type, Type, Type];
  const expr = call(name, ...operands.map((each) => each.expr));
  if (name === "@not_strictly_false") return { expr, type: BOOL };
  if (name !== "_?_:_" && name !== "_&&_" && name !== "_||_") return undefined;
  expectType(first, BOOL);
  if (name === "_?_:_") return { expr, type: expectType(third, second) };
  expectType(second, BOOL);
  return { expr, type: BOOL };
}

function select(operand: Checked, { field: written, testOnly }: Node<"selectExpr">): Checked {
  const field = optionalField(written) ?? written;
  const isChained = operand.type.name === "optional_type";
  const type = typeOfField(isChained ? contentOf(operand.type) : operand.type, field);
  const via = (name: string): Expr => call(`internal.${name}`, operand.expr, constant(field));
  if (testOnly && field !== written) fail("invalid argument to has() macro");
  if (testOnly) return { expr: via("has"), type: BOOL };
  if (field === written && !isChained) return { expr: via("select"), type };
  return { expr: via("selectOptional"), type: optional(type) };
}

function typeOfField(owner: Type, field: string): Type {
  if (owner.name === "dyn" || owner === UNSETTLED) return DYN;
  if (owner.name === "map" || owner.name === "entry")
    return owner.params[owner.name === "entry" && field === "key" ? 0 : 1] as Type;
  const name = unescapeName(field);
  const isSpelt = escapeName(name) === field || escapeName(name) === `__${field}__`;
  const schema = isSpelt && getField(owner.schema?.properties, name);
  const type = schema && typeOfSchema(schema);
  if (!type) throw new UnknownField(field, owner);
  return type;
}

/** A pattern or a conversion that is written out in a rule is tried when the rule is compiled. */
function checkLiteral(name: string, args: Expr[], whole: Expr): void {
  const isPattern = /^(matches|find|findAll)$/.test(name);
  const kind = args[Number(isPattern)]?.exprKind;
  if (kind?.case !== "constExpr") return;
  try {
    if (isPattern) compilePattern(kind.value.constantKind.value as string);
    if (!/^(bool|double|duration|int|timestamp|uint)$/.test(name)) return;
    const result = cel().plan(environment().env, whole)();
    if (cel().isCelError(result)) throw result;
  } catch (error) {
    fail(`invalid ${name} argument: ${messageOf(error)}`);
  }
}
