import { joinKey } from "../meta/keys.js";
import type { UnknownObject } from "../meta/object.js";
import { messageOf } from "../util/errors.js";

/** What `applyManifests` did to one object, or would do. */
export interface ManifestChange {
  /** `configured` means that the object existed, and differs now. */
  readonly action: "created" | "configured" | "unchanged" | "pruned";
  /** As the server has it, or last had it. A Secret has its values here, so log `diff` and not this. */
  readonly object: UnknownObject;
  /** A unified diff of the object's YAML, with a Secret's values hidden. Empty if it is unchanged. */
  readonly diff: string;
  /** Set in a dry run where the server could not judge the object, since it needs another of the set. */
  readonly predicted?: true;
}

/** An object that could not be applied, awaited or pruned. */
export interface Failure {
  /** As it was sent or found. A Secret has its values here. */
  readonly object: UnknownObject;
  /** The cause, which is an `ApiError` if the server refused. */
  readonly error: unknown;
  /** Names the object, its file and line if it has them, and the cause. */
  readonly message: string;
}

const FAILURES_SHOWN = 10;
const NAMES_SHOWN = 5;

/** An object as messages name it, such as `Deployment shop/web`. */
export function nameOf({ kind, metadata }: UnknownObject): string {
  return `${kind} ${joinKey(metadata.namespace, metadata.name ?? `${metadata.generateName}*`)}`;
}

export function failureOf(object: UnknownObject, error: unknown, where = nameOf(object)): Failure {
  return { object, error, message: `${where}: ${messageOf(error)}` };
}

interface Outcome {
  readonly changes: readonly ManifestChange[];
  readonly failures: readonly Failure[];
  readonly skipped: readonly UnknownObject[];
}

/** `applyManifests` did not finish. It says what was and was not done. Its `cause` is the first failure. */
export class ApplyError extends Error {
  override readonly name = "ApplyError";
  // Private, so that logging the error does not log the Secrets among the objects.
  readonly #outcome: Outcome;

  /** @internal */
  constructor(outcome: Outcome, { dryRun = false, prunes = false } = {}) {
    super(report(outcome, dryRun, prunes), { cause: outcome.failures[0]?.error });
    this.#outcome = outcome;
  }

  /** What was done. */
  get changes(): readonly ManifestChange[] {
    return this.#outcome.changes;
  }

  /** What went wrong. */
  get failures(): readonly Failure[] {
    return this.#outcome.failures;
  }

  /** The objects that were not tried. */
  get skipped(): readonly UnknownObject[] {
    return this.#outcome.skipped;
  }
}

function report({ changes, failures, skipped }: Outcome, dryRun: boolean, prunes: boolean): string {
  const lines = failures.slice(0, FAILURES_SHOWN).map(({ message }) => message);
  if (failures.length > FAILURES_SHOWN)
    lines.push(`${failures.length - FAILURES_SHOWN} more failed.`);
  if (dryRun) return [...lines, "This was a dry run, so nothing was changed."].join("\n");
  const objectsOf = (pruned: boolean): UnknownObject[] =>
    changes.filter(({ action }) => (action === "pruned") === pruned).map(({ object }) => object);
  lines.push(`Applied: ${some(objectsOf(false))}.`);
  if (skipped.length > 0) lines.push(`Not tried: ${some(skipped)}.`);
  if (prunes) lines.push(`Pruned: ${some(objectsOf(true))}.`);
  return lines.join("\n");
}

function some(objects: readonly UnknownObject[]): string {
  const names = objects.slice(0, NAMES_SHOWN).map(nameOf).join(", ") || "nothing";
  return objects.length > NAMES_SHOWN ? `${names} and ${objects.length - NAMES_SHOWN} more` : names;
}
