import type { KubernetesObject } from "../meta/object.js";
import { awaitsStatus, type Readiness, readiness } from "../meta/readiness.js";
import type { Resource } from "../meta/resource.js";
import type { Stored } from "../meta/views.js";
import { LinkedAbort } from "../util/signals.js";
import type { WatchSource } from "../watch/source.js";
import { states } from "../watch/watch.js";
import type { WaitOptions } from "./options.js";

const DEFAULT_WAIT_MS = 5 * 60_000;

/** A wait ended without what it waited for. */
export class WaitError<T extends KubernetesObject = Stored> extends Error {
  /** `FailedError` if `waitForReady` saw the object fail. */
  override readonly name: "TimeoutError" | "FailedError";
  /** How far the object had come. */
  readonly readiness: Readiness | undefined;
  // Private, so that logging the error does not log a Secret.
  readonly #object: T | undefined;

  constructor(
    name: WaitError["name"],
    message: string,
    last?: { readonly object: T; readonly readiness: Readiness },
  ) {
    super(message);
    this.name = name;
    this.readiness = last?.readiness;
    this.#object = last?.object;
  }

  /** The object as it was last seen, unless it did not exist. */
  get object(): T | undefined {
    return this.#object;
  }
}

/** One object, and what to wait for. */
export interface Wait {
  /** A collection of only that object. */
  readonly source: WatchSource;
  readonly path: string;
  /** Completes "did not ...". */
  readonly goal: string;
  readonly done: (object: Stored | undefined) => unknown;
}

/** `readiness` for someone who expects a controller to report on the object. */
function progressOf(resource: Resource, object: Stored): Readiness {
  const verdict = readiness(object);
  return verdict.state === "Ready" && awaitsStatus(resource, object)
    ? { state: "Progressing", message: "Waiting for its controller to write a status" }
    : verdict;
}

/** The `done` of a wait for readiness. It throws as soon as the object has failed. */
export function untilReady(resource: Resource, path: string): Wait["done"] {
  return (object) => {
    if (!object) return false;
    const verdict = progressOf(resource, object);
    if (verdict.state !== "Failed") return verdict.state === "Ready";
    const last = { object, readiness: verdict };
    throw new WaitError("FailedError", `${path} will not be ready. ${verdict.message}`, last);
  };
}

/** Throws for a time that cannot be waited, such as the `NaN` of an unset variable. */
export function checkTimeout(timeoutMs: number | undefined): void {
  if (timeoutMs !== undefined && (typeof timeoutMs !== "number" || Number.isNaN(timeoutMs)))
    throw new RangeError(
      `timeoutMs must be a number of milliseconds, not ${typeof timeoutMs === "string" ? "text" : timeoutMs}`,
    );
}

/** Resolves with the first state of an object that is `done`. */
export async function wait(
  { source, path, goal, done }: Wait,
  { signal, timeoutMs = DEFAULT_WAIT_MS }: WaitOptions = {},
): Promise<Stored | undefined> {
  checkTimeout(timeoutMs);
  const late = `${path} did not ${goal} within ${timeoutMs} ms`;
  const deadline = new LinkedAbort(signal).abortAfter(timeoutMs, late);
  let isAnswered = false;
  let object: Stored | undefined;
  try {
    for await (object of states(source, deadline.signal)) {
      isAnswered = true;
      if (await done(object)) return object;
    }
  } finally {
    deadline.unlink();
  }
  signal?.throwIfAborted();
  if (!object) {
    const why = isAnswered ? "It does not exist" : "The server has not answered";
    throw new WaitError("TimeoutError", `${late}. ${why}`);
  }
  const last = { object, readiness: progressOf(source.resource, object) };
  const { state, message } = last.readiness;
  const shown =
    state === "Ready" ? `It is at resourceVersion ${object.metadata.resourceVersion}` : message;
  throw new WaitError("TimeoutError", `${late}. ${shown}`, last);
}
