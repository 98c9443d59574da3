import type { CelError, CelValue } from "@bufbuild/cel";
import type { JsonSchema, ValidationRule } from "../../meta/schema.js";
import { getField, isObject } from "../../util/json.js";
import { childPath } from "../field-errors.js";
import { Checker, variable } from "./check.js";
import { environment } from "./environment.js";
import { cel } from "./library.js";
import { CompileError, parse } from "./parse.js";
import { showType, typeNamed, typeOfSchema } from "./types.js";
import type { Value } from "./values.js";

/** Gives a variable's value, or the error that it could not be converted for. */
export type Binding = () => Value | CelError | undefined;

/** The variables that an expression reads. */
export type Bindings = Readonly<Record<"self" | "oldSelf", Binding>>;

/** An expression that is ready to run. */
export interface Program {
  readonly usesOldSelf: boolean;
  /** The functions in it that Kubernetes 1.34 takes in no new CRD. */
  readonly tooNew: readonly string[];
  run(bindings: Bindings): Value | CelError;
}

/** The reasons that a rule may give. */
export const REASONS: readonly string[] = [
  "FieldValueDuplicate",
  "FieldValueForbidden",
  "FieldValueInvalid",
  "FieldValueRequired",
];

/**
 * Compiles a rule or its message for the values of a schema, which for a whole object must have
 * been through `asResource`. Throws `CompileError`.
 */
export function compile(
  rule: ValidationRule,
  part: "rule" | "messageExpression",
  schema: JsonSchema,
): Program {
  const parsed = parse(rule[part] ?? "");
  const self = typeOfSchema(schema);
  if (!self)
    throw new CompileError("rule declared on schema that does not support validation rules");
  let usesOldSelf = false;
  const oldSelf = variable(
    "oldSelf",
    rule.optionalOldSelf ? typeNamed("optional_type", self) : self,
  );
  const scope = new Map([
    ["self", () => variable("self", self)],
    ["oldSelf", () => ((usesOldSelf = true), oldSelf)],
  ]);
  const checker = new Checker();
  const { expr, type } = checker.check(parsed, scope);
  const expected = part === "rule" ? "bool" : "string";
  if (type.name !== expected)
    throw new CompileError(`must evaluate to a ${expected}, not ${showType(type)}`);
  const run = cel().plan(environment().env, expr);
  return {
    usesOldSelf,
    tooNew: checker.tooNew,
    run: (bindings) =>
      run({
        get self() {
          return bindings.self() as CelValue;
        },
        get oldSelf() {
          return bindings.oldSelf() as CelValue;
        },
      }),
  };
}

const PATH_STEP = /\.([^.[\]]+)|\['((?:\\.|[^'\\])*)'\]/gy;

/** A rule's `fieldPath` as the server reports it, or nothing if it names no field of the schema. */
export function resolveFieldPath(fieldPath: string, root: JsonSchema): string | undefined {
  let [path, length] = ["", 0];
  let schema = root as JsonSchema | undefined;
  for (const [step, plain, quoted = ""] of fieldPath.matchAll(PATH_STEP)) {
    const name = plain ?? quoted.replace(/\\(['\\])/g, "$1");
    const { properties, additionalProperties: rest }: JsonSchema = schema ?? {};
    path = properties ? childPath(path, name) : `${path}[${name}]`;
    schema = properties ? getField(properties, name) : isObject(rest) ? rest : undefined;
    length += step.length;
  }
  return schema && length === fieldPath.length ? path : undefined;
}
