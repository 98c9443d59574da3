// The dialect of printer columns is client-go's own, which no JSONPath library speaks.
import { getField, isObject } from "../../util/json.js";

/** Gives the values at a path, in order. */
export type JsonPath = (value: unknown) => unknown[];

const STEP =
  /(?<deep>\.(?=\.))|\.(?<name>(?:\\.|[^.[\\])*)|\[\?\((?<filter>(?:"[^"]*"|'[^']*'|[^)"'])*)\)\]|\[(?<index>[^\]]*)\]/gy;
const FILTER = /^\s*@([^!<>=]*?)\s*(?:(==|!=|<=|>=|<|>)\s*(.*?)\s*)?$/s;
const QUOTED = /^(["'])(.*)\1$/s;
const SLICE = /^(-?\d*)(?::(-?\d*))?$/;

const COMPARISONS: Readonly<Record<string, (a: string | number, b: string | number) => boolean>> = {
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

const nothing: JsonPath = () => [];
const items: JsonPath = (value) => (Array.isArray(value) ? value : []);
const children: JsonPath = (value) => (isObject(value) ? Object.values(value) : items(value));
const descendants: JsonPath = (value) => [value, ...children(value).flatMap(descendants)];

/** Reads a path such as `.status.conditions[?(@.type=="Ready")].status`. A malformed one finds nothing. */
export function jsonPath(text: string): JsonPath {
  const matches = [...text.matchAll(STEP)];
  if (matches.map(([step]) => step).join("") !== text) return nothing;
  const steps = matches.map(({ groups = {} }): JsonPath => {
    const { deep, name, filter, index = "" } = groups;
    if (deep) return descendants;
    if (name !== undefined) return field(name);
    return filter === undefined ? subscript(index.trim()) : filtered(filter);
  });
  return (value) => steps.reduce((found, step) => found.flatMap(step), [value]);
}

function field(escaped: string): JsonPath {
  if (escaped === "*") return children;
  if (escaped === "") return (value) => [value];
  const name = escaped.replace(/\\(.)/g, "$1");
  return (value) => (isObject(value) && Object.hasOwn(value, name) ? [value[name]] : []);
}

function subscript(text: string): JsonPath {
  const [, , name] = QUOTED.exec(text) ?? [];
  if (name !== undefined) return jsonPath(`.${name}`);
  if (text === "*") return items;
  const [, from, to] = SLICE.exec(text) ?? [];
  if (from === undefined) return nothing;
  const end = to === undefined ? Number(from) + 1 || undefined : to ? Number(to) : undefined;
  return (value) => items(value).slice(Number(from), end);
}

function filtered(text: string): JsonPath {
  const [, path, operator = "", operand = ""] = FILTER.exec(text) ?? [];
  if (path === undefined) return nothing;
  const [left, compare] = [jsonPath(path), getField(COMPARISONS, operator)];
  const literal = QUOTED.exec(operand)?.[2] ?? getField({ true: true, false: false }, operand);
  const right = operand.startsWith("@")
    ? jsonPath(operand.slice(1))
    : () => [literal ?? Number(operand)];
  return (value) =>
    items(value).filter((item) => {
      const [[a], [b]] = [left(item), right(item)] as [string[], string[]];
      return a !== undefined && (!compare || (typeof a === typeof b && compare(a, b as string)));
    });
}
