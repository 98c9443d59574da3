import type { JsonPatchOperation } from "../../../client/options.js";
import type { Cached } from "../../../meta/views.js";
import type { Fields } from "../../../util/json.js";
import type { Logger } from "../../../util/logger.js";
import type { Applier } from "./proof.js";

/** Fields that one object should have, and the ways to write them. */
export interface ApplyJob extends Applier {
  readonly fields: Fields;
  readonly logger: Logger;
  /** Whether a first apply also removes what the same manager wrote with other verbs. */
  readonly supersedesUpdates: boolean;
  /** The fingerprint of the last apply whose result does not speak for itself. */
  readonly lastResult: { get(): string | undefined; set(fingerprint: string | undefined): void };
  /** Applies the fields to an object that was just read, or creates the object. */
  apply(current: Cached | undefined): Promise<Cached>;
  patch(operations: readonly JsonPatchOperation[], fieldManager: string): Promise<Cached>;
}

/** The manager of the patch that clears the way for an apply. */
export function repairManager({ fieldManager }: Applier): string {
  return `${fieldManager}/repair`;
}
