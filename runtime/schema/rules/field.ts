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
import { isEmpty } from "../json.js";

type Step = string | number;

/** One write under validation. */
export interface Review {
  readonly object: unknown;
  /** The object that it replaces. */
  readonly old?: unknown;
  readonly subresource?: string;
  /** The object may leave things out: a field that is absent, empty or 0 has no faults. */
  readonly partial?: boolean;
}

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
  readonly #review: Review & { readonly errors: FieldError[] };

  /** The whole of an object, whose faults go into `errors`. */
  static of(review: Review, errors: FieldError[]): Field {
    return new Field(review.object, review.old, undefined, "", { ...review, errors });
  }

  private constructor(
    value: unknown,
    old: unknown,
    parent: Field | undefined,
    step: Step,
    review: Review & { readonly errors: FieldError[] },
  ) {
    this.value = value;
    this.old = old;
    this.#parent = parent;
    this.#step = step;
    this.#review = review;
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
    return this.#review.old !== undefined;
  }

  /** The subresource that is written to, or `""`. */
  get subresource(): string {
    return this.#review.subresource ?? "";
  }

  /** Whether a fault has been reported in it so far. */
  get isFaulty(): boolean {
    return this.#review.errors.some(({ field }) => `${field}.`.startsWith(`${this.path}.`));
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
    return new Field(value, undefined, this.#parent, this.#step, this.#review);
  }

  /** The same value under another name, where the server's path is not that of the JSON. */
  named(name: string): Field {
    return new Field(this.value, this.old, this.#parent, name, this.#review);
  }

  #child(step: Step, shown: Step): Field {
    return new Field(below(this.value, step), below(this.old, step), this, shown, this.#review);
  }

  report(error: FieldError): void {
    if (!this.#review.partial || (this.value && !isEmpty(this.value)))
      this.#review.errors.push(error);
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
