import { compareText } from "../../../util/text.js";
import { cel } from "../library.js";
import { Struct, type Value } from "../values.js";
import { untyped } from "./access.js";
import { textOf, typeNameOf } from "./conversions.js";

const RADIXES: Readonly<Record<string, number>> = { b: 2, o: 8, d: 10, x: 16, X: 16 };
const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

/** CEL's `format()`, which fills in clauses such as `%s`, `%d` and `%.2f`. */
export function interpolate(template: string, args: readonly Value[]): string {
  let used = 0;
  return template.replace(
    /%(?:\.(\d+))?(.?)/gs,
    (clause, precision: string = "6", verb: string) => {
      if (clause === "%%") return "%";
      const value = args[used++];
      if (value === undefined) throw new Error(`index ${used - 1} out of range`);
      const text = show(value, verb, Number(precision));
      if (text === undefined)
        throw new Error(`${clause} cannot format a value of type ${typeNameOf(value)}`);
      return verb === "X" ? text.toUpperCase() : text;
    },
  );
}

function show(value: Value, verb: string, precision: number): string | undefined {
  if (verb === "s") return showPlainly(value);
  const number = cel().isCelUint(value) ? value.value : value;
  if (typeof number === "bigint") return RADIXES[verb] ? number.toString(RADIXES[verb]) : undefined;
  if (typeof value === "boolean") return verb === "b" ? String(Number(value)) : undefined;
  if (typeof value === "string" || value instanceof Uint8Array)
    return RADIXES[verb] === 16 ? Buffer.from(value).toString("hex") : undefined;
  if (typeof value !== "number") return undefined;
  if (verb === "f") return showFixed(value, precision);
  if (verb !== "e") return undefined;
  const [mantissa, exponent = ""] = value.toExponential(6).split("e");
  const raised = exponent
    .slice(1)
    .padStart(2, "0")
    .replace(/\d/g, (digit) => SUPERSCRIPTS.charAt(Number(digit)));
  return `${mantissa}×10${exponent.startsWith("-") ? "⁻" : ""}${raised}`;
}

/** The server writes a double for a reader of American English, and rounds its exact value. */
function showFixed(value: number, digits: number): string {
  const options = {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode: "halfEven",
  } as const;
  // oxlint-disable-next-line number-arg-out-of-range -- the limit has been 100 since ES2018
  const exact = Number.isInteger(value) ? BigInt(value) : (value.toFixed(100) as `${number}`);
  return new Intl.NumberFormat("en-US", options).format(exact);
}

function showPlainly(value: Value): string {
  if (value instanceof Struct) return showPlainly(untyped(value));
  if (cel().isCelList(value)) return `[${[...value].map(showAsLiteral).join(", ")}]`;
  if (!cel().isCelMap(value)) return value === null ? "null" : textOf(value);
  const entries = [...value].map((entry) => entry.map(showAsLiteral) as [string, string]);
  entries.sort(([a], [b]) => compareText(a, b));
  return `{${entries.map((entry) => entry.join(":")).join(", ")}}`;
}

function showAsLiteral(value: Value): string {
  if (typeof value === "number" && Number.isFinite(value)) return value.toFixed(6);
  const [text, type] = [showPlainly(value), typeNameOf(value)];
  if (type.startsWith("google.protobuf.")) return `${type.slice(16).toLowerCase()}("${text}")`;
  if (type === "bytes") return `b${JSON.stringify(text)}`;
  return type === "string" || type === "double" ? JSON.stringify(text) : text;
}
