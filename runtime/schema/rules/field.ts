import { deepEqual, getField, isObject } from "../../util/json.js";
import {
  childPath,
  duplicateValue,
  type FieldError,
  forbiddenValue,
  invalidValue,
  notFoundValue,
  requiredValue,
  unsupportedValue,
} from "../field-errors.js";

type Step = string | number;

function below(value: unknown, step: Step): unknown {
  if (typeof step === "number") return Array.isArray(value) ? value[step] : undefined;
  return isObject(value) ? (getField(value, step) ?? undefined) : undefined;
}

/**
 * One place in an object under validation, which may hold nothing. It reads as Go does, with a zero
 * for what is absent, and reports faults at its own path.
 */
export class Field {
  readonly value: unknown;
  /** What the object that is being replaced has here. */
  readonly old: unknown;
  readonly #parent: Field | undefined;
  /** Its part of the path: a name, an index, or a key in brackets. */
  readonly #step: Step;
  readonly #errors: FieldError[];

  /** The whole of an object, whose faults go into `errors`. */
  static of(object: unknown, old: unknown, errors: FieldError[]): Field {
    return new Field(object, old, undefined, "", errors);
  }

  private constructor(
    value: unknown,
    old: unknown,
    parent: Field | undefined,
    step: Step,
    errors: FieldError[],
  ) {
    this.value = value;
    this.old = old;
    this.#parent = parent;
    this.#step = step;
    this.#errors = errors;
  }

  get path(): string {
    const [step, above] = [this.#step, this.#parent?.path ?? ""];
    if (typeof step === "number") return `${above}[${step}]`;
    return step.startsWith("[") ? above + step : childPath(above, step);
  }

  /** The object or list that holds it. */
  get parent(): Field {
    return this.#parent ?? this;
  }

  /** The whole object. */
  get root(): Field {
    return this.#parent?.root ?? this;
  }

  /** Whether it holds anything but `""`. */
  get isSet(): boolean {
    return this.value !== undefined && this.value !== "";
  }

  get text(): string {
    return typeof this.value === "string" ? this.value : "";
  }

  get number(): number {
    return typeof this.value === "number" || typeof this.value === "bigint"
      ? Number(this.value)
      : 0;
  }

  /** Whether the object replaces another. */
  get isUpdate(): boolean {
    return this.root.old !== undefined;
  }

  /** Whether an update gives it another value. */
  get isChanged(): boolean {
    return this.isUpdate && !deepEqual(this.value, this.old);
  }

  /** A field below it. */
  at(...steps: Step[]): Field {
    return steps.reduce<Field>((field, step) => field.#child(step, step), this);
  }

  /** The entry of a map, whose path has the key in brackets. */
  key(key: string): Field {
    return this.#child(key, `[${key}]`);
  }

  /** The items of a list. */
  get items(): Field[] {
    return Array.isArray(this.value) ? this.value.map((_, i) => this.#child(i, i)) : [];
  }

  /** The keys of a map, or the fields that an object has. */
  get keys(): string[] {
    return isObject(this.value) ? Object.keys(this.value) : [];
  }

  /** Another value, to be checked and reported at this path. */
  holding(value: unknown): Field {
    return new Field(value, undefined, this.#parent, this.#step, this.#errors);
  }

  /** The same value under another name, where the server's path is not that of the JSON. */
  named(name: string): Field {
    return new Field(this.value, this.old, this.#parent, name, this.#errors);
  }

  #child(step: Step, shown: Step): Field {
    return new Field(below(this.value, step), below(this.old, step), this, shown, this.#errors);
  }

  report(error: FieldError): void {
    this.#errors.push(error);
  }

  required(detail?: string): void {
    this.report(requiredValue(this.path, detail));
  }

  invalid(detail: string, value: unknown = this.value): void {
    this.report(invalidValue(this.path, value, detail));
  }

  forbidden(detail: string): void {
    this.report(forbiddenValue(this.path, detail));
  }

  duplicate(value: unknown = this.value): void {
    this.report(duplicateValue(this.path, value));
  }

  notFound(): void {
    this.report(notFoundValue(this.path, this.value));
  }

  unsupported(allowed: readonly unknown[]): void {
    this.report(unsupportedValue(this.path, this.value ?? "", allowed));
  }
}
