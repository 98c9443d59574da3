import type { WriteOptions } from "../client/options.js";
import { checkTimeout } from "../client/waiting.js";
import type { UnknownObject } from "../meta/object.js";
import type { OptionNames } from "../util/options.js";

/** Options of `applyManifests`. */
export interface ApplyManifestsOptions {
  /** Who owns the fields applied. Fields that it applied before and now leaves out are removed. */
  fieldManager: string;
  /** For objects that name none, and for the ApplySet's parent. The connection's by default. */
  namespace?: string | undefined;
  /** Prunes what earlier runs of this name applied and this one does not. A Secret's name, or `configmaps/NAME`. */
  applySet?: string | undefined;
  /** Lets an empty list prune the whole ApplySet. */
  allowEmpty?: boolean | undefined;
  /** Reports the changes, and makes none. */
  dryRun?: boolean | undefined;
  /** Waits until every object is ready, or those that a function picks, before it prunes. */
  wait?: boolean | ((object: UnknownObject) => boolean) | undefined;
  /** How long to wait for the CRDs, and again for readiness. Five minutes by default. */
  timeoutMs?: number | undefined;
  /** Takes over fields that another manager owns, and objects of another ApplySet. */
  force?: boolean | undefined;
  /** What the server does about unknown fields. `Strict` by default, as in kubectl. */
  fieldValidation?: WriteOptions["fieldValidation"];
  /** Stops the run, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export const OPTIONS: OptionNames<ApplyManifestsOptions> = {
  fieldManager: true,
  namespace: true,
  applySet: true,
  allowEmpty: true,
  dryRun: true,
  wait: true,
  timeoutMs: true,
  force: true,
  fieldValidation: true,
  signal: true,
};

/** Scripts fill these in from the environment, where `"false"` is true and an unset number is `NaN`. */
export function checkValues(options: ApplyManifestsOptions): void {
  for (const name of ["allowEmpty", "dryRun", "force", "wait"] as const) {
    const type = typeof (options[name] ?? false);
    if (type !== "boolean" && !(name === "wait" && type === "function"))
      throw new TypeError(
        `The option ${name} of applyManifests must be true or false, not a ${type}`,
      );
  }
  checkTimeout(options.timeoutMs);
}
