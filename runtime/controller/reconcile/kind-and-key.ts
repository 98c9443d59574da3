import { keyOf } from "../../meta/keys.js";
import type { Cached } from "../../meta/views.js";

/** Names an object among those of every kind, as messages do: `Secret shop/password`. */
export function kindAndKey(object: Cached): string {
  return `${object.kind} ${keyOf(object)}`;
}
