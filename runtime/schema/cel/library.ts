import type * as Cel from "@bufbuild/cel";
import requireLibrary from "./require-library.cjs";

/** A parsed expression, or a part of one. */
export type Expr = ReturnType<typeof Cel.parse>["expr"];

let library: typeof Cel | undefined;
let standard: Cel.CelEnv["funcs"] | undefined;

/** The CEL library. It takes a tenth of a second to load, so that waits for the first rule. */
export function cel(): typeof Cel {
  return (library ??= (requireLibrary as unknown as () => typeof Cel)());
}

/** The functions and operators that the library comes with. */
export function standardFunctions(): Cel.CelEnv["funcs"] {
  return (standard ??= cel().celEnv().funcs);
}

/** Calls one of the library's own functions, and throws its error. */
export function callStandard(name: string, ...args: unknown[]): Cel.CelValue {
  const result = standardFunctions()
    .find(name)
    ?.call(0, undefined, args as Cel.CelValue[]);
  if (result === undefined) throw noOverload();
  if (cel().isCelError(result)) throw result;
  return result;
}

/** The error for a value whose type shows only at run time, and does not fit. */
export function noOverload(): Error {
  return new Error("no such overload");
}
