// What generated code says of the fields that the server fills in.

/**
 * `T` with the fields `Present` no longer optional, and those of `Always` in place of its own. Those
 * of `Sometimes` have another type where they are set. Each member of a union keeps its own fields.
 */
export type Filled<T, Present extends keyof T, Always = unknown, Sometimes = unknown> = {
  [K in keyof T as K extends keyof Always ? never : K]: K extends keyof Sometimes
    ? [T[K]] extends [undefined]
      ? T[K]
      : Sometimes[K]
    : T[K];
} & { [K in Present]-?: Exclude<T[K], undefined> } & Always;

/** A list that was read. An item that you add needs no more than one in the list `Written`. */
export type FilledList<Item, Written extends readonly unknown[] | null | undefined> = Item[] & {
  push(...items: NonNullable<Written>[number][]): number;
  unshift(...items: NonNullable<Written>[number][]): number;
  splice(start: number, deleteCount: number, ...items: NonNullable<Written>[number][]): Item[];
};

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
