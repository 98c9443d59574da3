import { randomInt } from "node:crypto";
import type { Write } from "../../../client/write.js";
import type { KubernetesObject } from "../../../meta/object.js";
import { qualifiedName } from "../../../meta/resource.js";
import { Recent } from "../../../util/recent.js";

// As the server generates names.
const LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const MAX_PREFIX = 58;

/** Far longer than the server works on a request. */
const REMEMBER_MS = 10 * 60_000;

/**
 * Chooses the names that `generateName` leaves to the server. A create whose answer was lost may
 * yet take effect, and only a second one with the same name cannot make a duplicate.
 */
export class GeneratedNames {
  readonly #unanswered = new Recent<string[]>(REMEMBER_MS);
  readonly #onUnanswered: ((key: string) => void) | undefined;

  constructor(onUnanswered?: (key: string) => void) {
    this.#onUnanswered = onUnanswered;
  }

  /** A write of `key`'s reconcile, with the name of the object that it would create. */
  name(key: string, write: Write): Write {
    const { metadata } = write.body as KubernetesObject;
    if (write.verb !== "create" || write.subresource) return write;
    if (metadata?.name || !metadata?.generateName) return { ...write, name: metadata?.name };
    const suffix = Array.from({ length: 5 }, () => LETTERS[randomInt(LETTERS.length)]).join("");
    const name =
      this.#unanswered.get(idOf(key, write))?.pop() ??
      metadata.generateName.slice(0, MAX_PREFIX) + suffix;
    return { ...write, name, body: { ...write.body, metadata: { ...metadata, name } } };
  }

  /** Keeps the name of a create that may or may not have happened, for the next one like it. */
  keep(key: string, given: Write, name: string | undefined): void {
    if (given.verb !== "create" || !name || (given.body as KubernetesObject).metadata?.name) return;
    const id = idOf(key, given);
    this.#unanswered.set(id, [...(this.#unanswered.get(id) ?? []), name]);
    this.#onUnanswered?.(key);
  }
}

function idOf(key: string, { resource, namespace, body }: Write): string {
  const prefix = (body as KubernetesObject).metadata?.generateName;
  return `${key} ${qualifiedName(resource)} ${namespace} ${prefix}`;
}
