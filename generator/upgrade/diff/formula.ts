import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import type { Expr } from "../../../runtime/schema/cel/library.js";
import { unescapeName } from "../../../runtime/schema/cel/names.js";
import { CompileError, nameOf, parse } from "../../../runtime/schema/cel/parse.js";
import { getField, isObject } from "../../../runtime/util/json.js";

/** Whether no value of the old schema can have a field. */
export type IsAbsent = (field: string) => boolean;

/** A CEL rule as far as its logic goes. A string stands for any other expression. */
export type Formula =
  | boolean
  | string
  | { readonly all: Formula[] }
  | { readonly any: Formula[] }
  | { readonly loop: string; readonly body: Formula };

const OWN = /^(self|oldSelf)$/;
const MOST_STEPS = 100_000;

function parsed(text: unknown): Expr | undefined {
  try {
    return typeof text === "string" ? parse(text) : undefined;
  } catch (error) {
    if (error instanceof CompileError) return undefined;
    throw error;
  }
}

/** The same text for expressions that differ only in spacing, quotes, brackets and comments. */
function canonical(expr: Expr | undefined): string {
  const plain = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(plain);
    if (!isObject(value)) return typeof value === "number" ? String(value) : value;
    const fields = Object.entries(value).filter(([key]) => key !== "id" && key !== "$typeName");
    return Object.fromEntries(fields.map(([key, field]) => [key, plain(field)]));
  };
  return stringifyJson(plain(expr ?? null));
}

/** Whether a rule is sure to read `oldSelf`: the word may also be in a string, or a loop's variable. */
export function usesOldSelf(rule: string): boolean {
  const text = canonical(parsed(rule));
  return text.includes('{"name":"oldSelf"}') && !text.includes('"iterVar":"oldSelf"');
}

function constantOf(expr: Expr | undefined): unknown {
  return expr?.exprKind.case === "constExpr" ? expr.exprKind.value.constantKind.value : undefined;
}

/** The field that an expression reads or tests directly below `self`. Further down, a parent may be missing. */
function ownField({ exprKind: kind }: Expr, isTest: boolean): string | undefined {
  if (kind.case !== "selectExpr" || kind.value.testOnly !== isTest) return undefined;
  return OWN.test(nameOf(kind.value.operand) ?? "") ? unescapeName(kind.value.field) : undefined;
}

/** The `p` of `list.all(x, p)`, which the parser has made a loop. */
function bodyOfAll({ exprKind: kind }: Expr): { loop: string; body: Expr } | undefined {
  if (kind.case !== "comprehensionExpr") return undefined;
  const { iterRange, iterVar, accuInit, loopStep } = kind.value;
  const step = loopStep?.exprKind.case === "callExpr" ? loopStep.exprKind.value : undefined;
  if (constantOf(accuInit) !== true || step?.function !== "_&&_" || OWN.test(iterVar))
    return undefined;
  return { loop: iterVar + canonical(iterRange), body: step.args[1]! };
}

/** A rule as it reads for the values of an old schema. */
export function formulaOf(rule: string, old: JsonSchema, isAbsent: IsAbsent): Formula {
  /** Whether a field is always set, and never to some text. */
  function neverIs(operand: Expr, text: unknown): boolean {
    const name = ownField(operand, false);
    if (name === undefined || typeof text !== "string") return false;
    const field = getField(old.properties, name);
    const isSet = old.required?.includes(name) || field?.default != null;
    return isSet && !field?.nullable && !field?.format && field?.enum?.includes(text) === false;
  }

  function ofCall(name: string, args: Expr[], holds: boolean): Formula | undefined {
    const [first, second] = args as [Expr, Expr];
    const each = (): Formula[] => args.map((arg) => visit(arg, holds));
    switch (name) {
      case "!_":
        return visit(first, !holds);
      case "_&&_":
        return joined(holds, each());
      case "_||_":
        return joined(!holds, each());
      case "_?_:_": {
        const condition = visit(first, true);
        return typeof condition === "boolean" ? visit(args[condition ? 1 : 2]!, holds) : undefined;
      }
      case "_==_":
      case "_!=_": {
        const wantsEqual = (name === "_==_") === holds;
        if (neverIs(first, constantOf(second))) return !wantsEqual;
        const [a, b] = [visit(first, true), visit(second, true)];
        return typeof a === "boolean" && typeof b === "boolean"
          ? (a === b) === wantsEqual
          : undefined;
      }
      case "@in": {
        const items = second.exprKind.case === "listExpr" ? second.exprKind.value.elements : [];
        const texts = items.map(constantOf);
        if (texts.length === 0 || texts.some((text) => typeof text !== "string")) return undefined;
        const operand = `${holds ? "" : "!"}in ${canonical(first)}`;
        const isOne = (text: unknown): Formula => (neverIs(first, text) ? !holds : operand + text);
        return joined(!holds, texts.map(isOne));
      }
    }
    return undefined;
  }

  /** The formula for an expression's being true or, unless it `holds`, false. An error is neither. */
  function visit(expr: Expr, holds: boolean): Formula {
    const { exprKind: kind } = expr;
    const [constant, tested] = [constantOf(expr), ownField(expr, true)];
    if (typeof constant === "boolean") return constant === holds;
    if (tested !== undefined && isAbsent(tested)) return !holds;
    const all = holds && bodyOfAll(expr);
    if (all) return { loop: all.loop, body: visit(all.body, true) };
    const call = kind.case === "callExpr" ? kind.value : undefined;
    return (call && ofCall(call.function, call.args, holds)) ?? `${holds} ${canonical(expr)}`;
  }
  const expr = parsed(rule);
  return expr ? visit(expr, true) : `unparsed ${rule}`;
}

/** In CEL, `false` decides an `&&` and `true` an `||`, on either side and even beside an error. */
function joined(needsAll: boolean, parts: Formula[]): Formula {
  if (parts.includes(!needsAll)) return !needsAll;
  const open = parts.filter((part) => part !== needsAll);
  if (open.length < 2) return open[0] ?? needsAll;
  return needsAll ? { all: open } : { any: open };
}

/** Whether one formula is true wherever another is. False also stands for "cannot tell". */
export function implies(premise: Formula, conclusion: Formula): boolean {
  let steps = 0;
  function follows(a: Formula, b: Formula): boolean {
    if (b === true || a === b) return true;
    if (steps++ > MOST_STEPS) return false;
    const [x, y] = [a, b].map((each) => (typeof each === "object" ? each : undefined));
    if (y && "all" in y) return y.all.every((each) => follows(a, each));
    if (x && "any" in x) return x.any.every((each) => follows(each, b));
    if (x && y && "loop" in x && "loop" in y) return x.loop === y.loop && follows(x.body, y.body);
    if (x && "all" in x && x.all.some((each) => follows(each, b))) return true;
    return y !== undefined && "any" in y && y.any.some((each) => follows(a, each));
  }
  return follows(premise, conclusion);
}
