import { messageOf } from "../../util/errors.js";
import { cel, type Expr } from "./library.js";

/** An expression that the server would refuse to compile. */
export class CompileError extends Error {}

/** Text that is not CEL. */
export class NotCel extends CompileError {
  /** The expression from where it stops making sense. */
  readonly rest: string;

  constructor(rest: string) {
    const excerpt = rest.split("\n", 1)[0]?.slice(0, 40);
    super(excerpt ? `syntax error at \`${excerpt}\`` : "syntax error at the end");
    this.rest = rest;
  }
}

const MAX_LENGTH = 100_000;

/** How deep the server lets an expression be. */
export const MAX_DEPTH = 250;

const MARK = "__optional__";
const STRING = String.raw`(?<!\w)[bB]?[rR](?:"""[^]*?"""|'''[^]*?'''|"[^"\n]*"|'[^'\n]*')|("""|'''|"|')(?:\\[^]|[^\\])*?(?:\1|$)`;
const TOKEN = new RegExp(String.raw`${STRING}|//.*|\.\s*\?\s*|[[{,]\s*\?|[()[\]{}]`, "g");

/**
 * Parses an expression. The library has no syntax for optionals, so `a.?b` is first made a marked
 * field, and `[?x]` a marked condition; `optionalField` and `optionalEntry` tell them apart again.
 */
export function parse(text: string): Expr {
  if (text.length > MAX_LENGTH) throw new CompileError(`longer than ${MAX_LENGTH} characters`);
  const open: number[] = [];
  const marked = text.replace(TOKEN, (token: string, _quote: string, offset: number) => {
    if (token.startsWith("//")) return " ";
    if (/^[)\]}]/.test(token)) open.pop();
    if (/^[([{]/.test(token) && open.push(offset) > MAX_DEPTH)
      throw new CompileError(`nested more than ${MAX_DEPTH} deep`);
    if (token.startsWith(".")) return `.${MARK}`;
    return token.endsWith("?") ? `${token[0]}${MARK}?0:` : token;
  });
  if (open[0] !== undefined) throw new CompileError(`unmatched ${text[open[0]]}`);
  try {
    return cel().parse(marked).expr;
  } catch (error) {
    const [, line, column] = /:(\d+):(\d+):/.exec(messageOf(error)) ?? [];
    if (!line) throw new CompileError(messageOf(error));
    const lines = marked.split("\n").slice(Number(line) - 1);
    const rest = lines.join("\n").slice(Number(column) - 1);
    throw new NotCel(rest.replaceAll(`${MARK}?0:`, MARK).replaceAll(MARK, "?").trim());
  }
}

/** The `b` of `a.?b`, given a selected field. */
export function optionalField(field: string): string | undefined {
  return field.startsWith(MARK) ? field.slice(MARK.length) : undefined;
}

/** The `x` of `?x`, given an index, a list's item or a map's key. */
export function optionalEntry({ exprKind }: Expr): Expr | undefined {
  if (exprKind.case !== "callExpr" || exprKind.value.function !== "_?_:_") return undefined;
  const [condition, , entry] = exprKind.value.args;
  return nameOf(condition) === MARK ? entry : undefined;
}

/** The dotted name that an expression is, if it is only that. */
export function nameOf(expr: Expr | undefined): string | undefined {
  const kind = expr?.exprKind;
  if (kind?.case === "identExpr") return kind.value.name;
  const parent = kind?.case === "selectExpr" && !kind.value.testOnly && nameOf(kind.value.operand);
  return parent ? `${parent}.${kind.value.field}` : undefined;
}
