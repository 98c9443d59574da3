import type { CelValue } from "@bufbuild/cel";
import { Checker, variable } from "../../../schema/cel/check.js";
import { environment } from "../../../schema/cel/environment.js";
import { cel } from "../../../schema/cel/library.js";
import { Meter } from "../../../schema/cel/meter.js";
import { CompileError, parse } from "../../../schema/cel/parse.js";
import { typeNamed } from "../../../schema/cel/types.js";
import { isObject } from "../../../util/json.js";
import type { AdmissionSettings } from "../../../webhook/hooks.js";
import type { AdmissionRequest } from "../../../webhook/review.js";
import { notSimulated } from "../not-simulated.js";

type Condition = NonNullable<AdmissionSettings["matchConditions"]>[number];
type Program = (bindings: Record<string, CelValue>) => unknown;

const programs = new WeakMap<Condition, Program>();

function compile({ name, expression }: Condition): Program {
  const names = ["object", "oldObject", "request"];
  const scope = new Map(names.map((each) => [each, () => variable(each, typeNamed("dyn"))]));
  try {
    return cel().plan(environment().env, new Checker().check(parse(expression), scope).expr);
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    throw notSimulated(`the match condition "${name}", which it cannot compile: ${error.message}`);
  }
}

/** JSON as a condition sees it, which is without a schema. */
function valueOf(json: unknown): CelValue {
  if (Array.isArray(json)) return cel().celList(json.map(valueOf));
  if (!isObject(json)) return Number.isInteger(json) ? BigInt(json as number) : (json as CelValue);
  const entries = Object.entries(json).filter(([, each]) => each !== undefined);
  return cel().celMap(new Map(entries.map(([key, each]) => [key, valueOf(each)])));
}

/** Whether all of a webhook's conditions hold, or why that cannot be told. One that is false settles it. */
export function meetsConditions(
  conditions: readonly Condition[],
  { object = null, oldObject = null, ...request }: AdmissionRequest,
): boolean | { failure: string } {
  const bindings = {
    object: valueOf(object),
    oldObject: valueOf(oldObject),
    request: valueOf(request),
  };
  const failures: string[] = [];
  for (const condition of conditions) {
    const program = programs.get(condition) ?? compile(condition);
    programs.set(condition, program);
    const result = new Meter().measure(() => program(bindings));
    if (result === false) return false;
    if (result === true) continue;
    const why = cel().isCelError(result) ? result.message : "it gave no bool";
    failures.push(`expression '${condition.expression}' resulted in error: ${why}`);
  }
  return failures.length === 0 || { failure: failures.join(", ") };
}
