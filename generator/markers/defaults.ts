import type { JsonSchema } from "../../runtime/meta/schema.js";
import { prune } from "../../runtime/schema/structural.js";
import { validateEmbedded, validateListTypes } from "../../runtime/schema/validate-extensions.js";
import { validateValues } from "../../runtime/schema/validate-values.js";
import { type Marker, refuseMarker } from "./comment.js";
import { lastOf } from "./keywords.js";
import { parseLiteral, textOf } from "./values.js";

/** Writes a schema's default and example. It comes last, since the default has to pass all the rest. */
export function applyDefault(schema: JsonSchema, markers: readonly Marker[]): void {
  // JSDoc's `@example` may also hold code, which is no example of the value.
  const shown = lastOf(markers, "example");
  const example = shown && parseLiteral(shown.text);
  if (example !== undefined && !faultOf(example, schema)) schema.example = example;

  const marker = lastOf(markers, "default");
  if (!marker) return;
  const value = valueOf(marker, schema);
  const fault = faultOf(value, schema);
  if (fault)
    refuseMarker(marker, `is refused by the field's own schema: ${fault}; correct one of them`);
  if (value === null) delete schema.default;
  else schema.default = value;
}

/** JSON, a JavaScript literal or, for a string, bare text. */
function valueOf(marker: Marker, schema: JsonSchema): unknown {
  const bare = textOf(marker);
  const text = marker.text.startsWith("`") && schema.type !== "string" ? bare : marker.text;
  // kubebuilder writes a list in braces.
  const value = parseLiteral(schema.type === "array" ? text.replace(/^\{([^]*)\}$/, "[$1]") : text);
  if (typeof value === "string" || (value === null && schema.nullable)) return value;
  const takesText = schema.type === "string" || (schema.type === undefined && value === undefined);
  if (takesText && !/\n|^["']/.test(bare)) return bare;
  if (value !== undefined && !takesText) return value;
  return refuseMarker(
    marker,
    `cannot read ${JSON.stringify(marker.text)}; write the value as JSON, with nothing after it`,
  );
}

/** Why the server would refuse a value as a default, by the checks of the fake server. Rules are not run. */
function faultOf(value: unknown, schema: JsonSchema): string | undefined {
  const [object, wrapper] = [{ value }, { properties: { value: schema } }];
  const [fault] = [
    ...validateValues(object, wrapper, undefined),
    ...validateListTypes(object, wrapper),
    ...validateEmbedded(object, wrapper),
  ];
  if (fault) return `${fault.field}: ${fault.message}`;
  const unknown: string[] = [];
  prune(object, wrapper, unknown);
  return unknown[0] && `${unknown[0]}: no such field`;
}
