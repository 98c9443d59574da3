import { stringifyJson } from "../../../runtime/meta/encode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { withDefaults } from "../../../runtime/schema/structural.js";
import { errorsOf } from "../object-faults.js";
import type { Report } from "./finding.js";
import { show } from "./values.js";

/** A count of fields, or a list of whole objects or lists. */
const SEES_EVERY_FIELD = /"m(in|ax)Properties":|"enum":\[(null,)?[{[]/;

/**
 * Judges a new field with a default, which every object gains. That harms none, unless the default
 * is refused: by its own rules, or by one of the schemas `around` it, of which its parent is the last.
 */
export function compareNewDefault(
  name: string,
  field: JsonSchema,
  around: readonly JsonSchema[],
  report: Report,
): void {
  // The server checks a default when it takes the CRD, but not with the defaults within, nor as an update.
  const alone: JsonSchema = { type: "object", properties: { field } };
  const isInvalid = errorsOf(withDefaults({}, alone), alone).length > 0;
  const isChecked = around.some(({ allOf, anyOf, oneOf, not, enum: values }) => {
    const checks = stringifyJson({ allOf, anyOf, oneOf, not, enum: values });
    return checks.includes(stringifyJson(name)) || SEES_EVERY_FIELD.test(checks);
  });
  const change = `the new field's default ${show(field.default)} appears in objects`;
  if (isInvalid || isChecked || around.at(-1)?.maxProperties !== undefined) {
    const remedy = "apply the default in the controller, or check with --cluster that it fits";
    report("refused", `${change}, and may make them invalid`, remedy);
  } else report("extended", change, "make sure that it means what those objects did without it");
}
