// What generated code says of the fields that the server fills in.

/**
 * `T` as it is read. The fields of `Always` are there, and take the place of its own. Those of
 * `Sometimes` have another type where they are set. Each member of a union keeps its own fields.
 */
export type Filled<T, Always, Sometimes = unknown> = {
  // Every field stays, for its doc comment.
  [K in keyof T]: K extends keyof Always
    ? unknown
    : K extends keyof Sometimes
      ? Sometimes[K]
      : T[K];
} & Always;

/**
 * `Filled`, where the fields of `Sometimes` take what their setters do. No accessor can be optional,
 * but a field of a union is optional if it is so in one member, and takes what any member takes.
 */
export type Settable<T, Always, Sometimes> =
  Filled<T, Always, Sometimes> | Filled<T, Always & Sometimes & Setters>;

/** Marks the member of a `Settable` that is only there for its setters. No value has this type. */
export interface Setters {
  /** Only a mark for the compiler. */
  readonly "~setters": true;
}

/** `Filled` for a union. Its members differ in their fields, so none of those can have a setter. */
export type FilledUnion<T, Present extends keyof T, Within = unknown> = {
  [K in keyof T]: K extends keyof Within ? ([T[K]] extends [undefined] ? T[K] : Within[K]) : T[K];
} & { [K in Present]-?: Exclude<T[K], undefined> };

/** A list that was read. An item that you add, or look for, needs no more than one that is `Written`. */
export type FilledList<Item, Written> = Lenient<Item, Written> & Item[];

/** It comes first in a `FilledList`, because the compiler infers from a method's last overload. */
interface Lenient<Item, Written> {
  push(...items: Written[]): number;
  unshift(...items: Written[]): number;
  splice(start: number, deleteCount: number, ...items: Written[]): Item[];
  concat(...items: (Written | ConcatArray<Written>)[]): Written[];
  includes(item: Written, from?: number): boolean;
  indexOf(item: Written, from?: number): number;
}

/**
 * Names the type that a kind has when it is read. It leaves its parameters unused, so that it never
 * keeps one kind's fields from fitting another's, and is callable, so that deep views pass it on.
 */
export interface ReadAs<_Read, _Kind = unknown> {
  (): void;
}

type KindOf<T> = T extends { readonly "~read"?: ReadAs<unknown, infer Kind> } ? Kind : unknown;

/**
 * Lets the read type through if `T` is the kind itself. To check that it fits `T` would double the
 * compiler's work. For a type parameter the compiler ignores `any`, and so knows that a read is a `T`.
 */
// oxlint-disable-next-line typescript/no-explicit-any -- Only a bound. No value has this type.
type Bound<T> = [KindOf<T>, keyof KindOf<T>] extends [T, keyof T] ? any : never;

/** A kind with the fields that the server fills in. A type that you derived from a kind stays as it is. */
export type Read<T> = T extends { readonly "~read"?: ReadAs<infer Full extends Bound<T>> }
  ? [Full] extends [never]
    ? T
    : Full
  : T;
