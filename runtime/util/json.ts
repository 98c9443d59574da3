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

/** Twice the nesting that an apiserver stores. Only a value that contains itself gets so far. */
const CIRCULAR_DEPTH = 20_000;

function below(depth: number): number {
  if (depth < CIRCULAR_DEPTH) return depth + 1;
  throw new RangeError(`The value is circular, or nested more than ${CIRCULAR_DEPTH} deep`);
}

/** A deep, mutable copy in which no two parts are the same object, unlike `structuredClone`'s. */
export function clone<T>(value: T): DeepMutable<T> {
  // Shallow copies whose parts are still the original's. Recursion would overflow the stack.
  const pending: (Fields | unknown[])[] = [];
  const depths: number[] = [];
  const copy = (part: unknown, depth: number): unknown => {
    if (typeof part !== "object" || part === null) return part;
    const shallow = Array.isArray(part) ? part.slice() : { ...part };
    pending.push(shallow);
    depths.push(below(depth));
    return shallow;
  };
  const root = copy(value, 0);
  for (let parent; (parent = pending.pop());) {
    const depth = depths.pop() as number;
    if (Array.isArray(parent)) {
      for (let index = 0; index < parent.length; index++)
        parent[index] = copy(parent[index], depth);
    } else {
      // The spread made every key an own field, so this assignment is safe for `__proto__` too.
      for (const key in parent)
        if (typeof parent[key] === "object") parent[key] = copy(parent[key], depth);
    }
  }
  return root as DeepMutable<T>;
}

/** Whether two values are the same JSON. Key order and `undefined` fields do not count, and `1n` is `1`. */
export function deepEqual(a: unknown, b: unknown): boolean {
  // Pairs of objects yet to be compared, each with its depth. Recursion would overflow the stack.
  const pending: unknown[] = [];
  if (!mayEqual(a, b, 0, pending)) return false;
  while (pending.length > 0) {
    const depth = pending.pop() as number;
    const right = pending.pop();
    const left = pending.pop();
    if (Array.isArray(left)) {
      if (!Array.isArray(right) || left.length !== right.length) return false;
      for (let index = 0; index < left.length; index++)
        if (!mayEqual(left[index], right[index], depth, pending)) return false;
    } else {
      if (!isObject(left) || !isObject(right)) return false;
      for (const key in left)
        if (!mayEqual(left[key], getField(right, key), depth, pending)) return false;
      for (const key in right)
        if (right[key] !== undefined && !Object.hasOwn(left, key)) return false;
    }
  }
  return true;
}

/** Compares two scalars, or adds two objects to `pending`. */
function mayEqual(a: unknown, b: unknown, depth: number, pending: unknown[]): boolean {
  if (a === b) return true;
  if (typeof a === "object") return pending.push(a, b, below(depth)) > 0;
  if (typeof a === "bigint") return Number.isInteger(b) && a === BigInt(b as number);
  return typeof b === "bigint" && mayEqual(b, a, depth, pending);
}

/** A field's path as the server writes it, such as `spec.ports[0].name`. */
export function fieldPath(steps: readonly (string | number)[]): string {
  return steps
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`))
    .join("");
}
