import { stringifyJson } from "../../meta/encode.js";
import type { UnknownObject } from "../../meta/object.js";
import type { PrinterColumn } from "../../meta/schema.js";
import { jsonPath } from "./json-path.js";

/** One column of what `kubectl get` prints. */
export interface Column extends Omit<PrinterColumn, "jsonPath"> {
  cell(object: UnknownObject): unknown;
}

/** A unit, the next smaller one if that is shown too, and the number of seconds up to which they are used. */
const SCALES = [
  ["s", "", 120],
  ["m", "s", 600],
  ["m", "", 3 * 3600],
  ["h", "m", 8 * 3600],
  ["h", "", 2 * 86_400],
  ["d", "h", 8 * 86_400],
  ["d", "", 2 * 365 * 86_400],
  ["y", "d", 8 * 365 * 86_400],
  ["y", "", Infinity],
] as const;
const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400, y: 365 * 86_400 };

/** The time from one timestamp to another, or to now, in two or three digits: `45s`, `3m20s`, `12d`. */
export function age(since: unknown, until?: string): string {
  if (!since) return "<unknown>";
  const ms = (until ? Date.parse(until) : Date.now()) - Date.parse(since as string);
  const seconds = Math.trunc(ms / 1000);
  const [unit, smaller] = SCALES.find(([, , limit]) => seconds < limit) ?? [];
  if (!unit || seconds < -1) return "<invalid>";
  const rest = smaller && Math.floor((seconds % SECONDS[unit]) / SECONDS[smaller]);
  return `${Math.floor(Math.max(seconds, 0) / SECONDS[unit])}${unit}${rest ? `${rest}${smaller}` : ""}`;
}

const isNumber = (value: unknown): boolean =>
  typeof value === "number" || typeof value === "bigint";

/** A value of another type than its column's gives an empty cell. */
function cellOf(type: string, value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (type === "string") return typeof value === "object" ? stringifyJson(value) : String(value);
  if (type === "date") return typeof value === "string" ? age(value) : null;
  if (type === "boolean") return typeof value === "boolean" ? value : null;
  if (type === "integer" && typeof value === "number") return Math.trunc(value);
  return isNumber(value) ? value : null;
}

/** The column that a CRD describes. */
export function columnOf({ jsonPath: path, ...column }: PrinterColumn): Column {
  const find = jsonPath(path);
  const description =
    column.description || `Custom resource definition column (in JSONPath format): ${path}`;
  return { ...column, description, cell: (object) => cellOf(column.type, find(object)[0]) };
}

/** The first column of nearly every table. */
export const NAME: Column = {
  name: "Name",
  type: "string",
  format: "name",
  description: "The object's name.",
  cell: ({ metadata }) => metadata.name,
};

/** The only other column of a kind that has none of its own. */
export const AGE: Column = {
  name: "Age",
  type: "date",
  description: "The time since the object was created.",
  cell: ({ metadata }) => age(metadata.creationTimestamp),
};
