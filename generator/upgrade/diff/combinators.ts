import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { isEmpty, sorted } from "../../../runtime/schema/json.js";
import { compareText } from "../../../runtime/util/text.js";
import { remedies, type Report } from "./finding.js";
import type { IsAbsent } from "./formula.js";
import { missing } from "./values.js";

const LISTS = ["allOf", "anyOf", "oneOf"] as const;

/** The keywords that `compareCombinators` answers for. */
export const combinatorKeywords: readonly string[] = [...LISTS, "not"];

const INT_OR_STRING = textOf({ anyOf: [{ type: "integer" }, { type: "string" }] });

function textOf(schema: JsonSchema): string {
  return stringifyJson(sorted(schema));
}

/** Reports each of `allOf`, `anyOf`, `oneOf` and `not` that does not follow from the old ones. */
export function compareCombinators(
  old: JsonSchema,
  next: JsonSchema,
  isAbsent: IsAbsent,
  report: Report,
): void {
  const isImpossible = ({ required, anyOf }: JsonSchema): boolean =>
    required?.some(isAbsent) === true || anyOf?.every(isImpossible) === true;

  /** A schema as it reads for old values, in one order, without branches that none of them takes. */
  function reduced({ not, ...schema }: JsonSchema): JsonSchema {
    const result: JsonSchema = { ...schema };
    if (schema.required) result.required = schema.required.toSorted();
    if (not && !isImpossible(not)) result.not = reduced(not);
    for (const keyword of LISTS) {
      const all = schema[keyword];
      if (!all) continue;
      const possible = all.filter((branch) => keyword === "allOf" || !isImpossible(branch));
      result[keyword] = (possible.length > 0 ? possible : all)
        .map(reduced)
        .sort((a, b) => compareText(textOf(a), textOf(b)));
    }
    return result;
  }
  /** What a schema's combinators ask, each demand apart. */
  const demandsOf = ({ allOf = [], anyOf, oneOf, not }: JsonSchema): [string, JsonSchema][] =>
    [
      ...allOf.map((each) => ["allOf", each] as const),
      ...Object.entries({ anyOf, oneOf, not }).flatMap(([keyword, value]) =>
        value ? [[keyword, { [keyword]: value }] as const] : [],
      ),
    ].map(([keyword, demand]) => [keyword, reduced(demand)]);

  const known = demandsOf(old).map(([, demand]) => demand);
  const follows = (demand: JsonSchema): boolean => {
    if (old["x-kubernetes-int-or-string"] && textOf(demand) === INT_OR_STRING) return true;
    if (isEmpty(demand)) return true;
    const anyOf = Object.keys(demand).length === 1 && demand.anyOf;
    return known.some((each) => {
      if (textOf(each) === textOf(demand)) return true;
      const choices = each.anyOf ?? each.oneOf;
      return anyOf && choices && !missing(choices.map(textOf), anyOf.map(textOf))[0];
    });
  };
  const broken = demandsOf(next).flatMap(([keyword, demand]) => (follows(demand) ? [] : keyword));
  for (const keyword of new Set(broken)) {
    const how = keyword in old ? "changes" : "is added";
    report("refused", `${keyword} ${how}, and may refuse objects`, remedies.tightened);
  }
}
