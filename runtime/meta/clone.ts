import { clone as cloneJson, type DeepMutable } from "../util/json.js";
import type { ReadAs } from "./filled.js";
import type { DeepReadonly, StoredMeta } from "./views.js";

/** `T` to edit. A copy of an object that was read takes the same edits as a fresh read does. */
export type Editable<T> = T extends {
  readonly "~read"?: ReadAs<infer Full>;
  readonly metadata: infer Meta extends DeepReadonly<StoredMeta>;
}
  ? [T, keyof T] extends [DeepReadonly<Full>, keyof Full]
    ? Full & { metadata: DeepMutable<Meta> }
    : DeepMutable<T>
  : DeepMutable<T>;

/** A deep, mutable copy in which no two parts are the same object, unlike `structuredClone`'s. */
export const clone = cloneJson as {
  <T extends { readonly "~read"?: ReadAs<unknown> }>(value: T): Editable<T>;
  <T>(value: T): DeepMutable<T>;
};
