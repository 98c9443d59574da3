/** Values that deep views of a type do not descend into. */
// Functions occur where a field is named like a member of Object.prototype.
export type Leaf = string | number | boolean | bigint | null | undefined | Function;

/** `T` with every level mutable. */
export type DeepMutable<T> = T extends Leaf
  ? T
  : T extends readonly (infer Item)[]
    ? DeepMutable<Item>[]
    : T extends object
      ? Thawed<T>
      : T;

/** An object in `DeepMutable`, named for the same reason as `Frozen`. */
export type Thawed<T> = { -readonly [K in keyof T]: DeepMutable<T[K]> };

/** A JSON object whose fields are not known. */
export type Fields = Record<string, unknown>;

/** Whether a value is an object other than an array. */
export function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a field, ignoring what objects inherit (`constructor`, `__proto__`). */
export function getField<T>(
  object: Readonly<Record<string, T>> | undefined,
  key: string,
): T | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a field, keeping `__proto__` as data. */
export function setField<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else
    Object.defineProperty(object, key, {
      value,
      enumerable: true,
      writable: true,
      configurable: true,
    });
}

/** A deep, mutable copy in which no two parts are the same object, unlike `structuredClone`'s. */
export function clone<T>(value: T): DeepMutable<T> {
  return copy(value) as DeepMutable<T>;
}

function copy(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copy);
  const result: Fields = { ...value };
  for (const key in result) {
    const field = result[key];
    // The spread made every key an own field, so this assignment is safe for `__proto__` too.
    if (typeof field === "object" && field !== null) result[key] = copy(field);
  }
  return result;
}

/** Whether two values are the same JSON. Key order and `undefined` fields do not count. */
export function deepEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => deepEqual(item, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!deepEqual(a[key], getField(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** The deepest nesting that is written. The server allows 10,000, more than `JSON.stringify` can recurse. */
export const MAX_DEPTH = 1000;

/** A field's path as the server writes it, such as `spec.ports[0].name`. */
export function fieldPath(steps: readonly (string | number)[]): string {
  return steps
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`))
    .join("");
}

/** Whether a number may be an int64 that lost digits. Beyond int64 the server keeps a float too. */
export function mayBeRounded(value: number): boolean {
  const size = Math.abs(value);
  return size > Number.MAX_SAFE_INTEGER && size <= 2 ** 63;
}
