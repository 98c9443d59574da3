import { checkOptions, type OptionNames } from "../util/options.js";
import type {
  ApplyOptions,
  DeleteOptions,
  ListOptions,
  PageOptions,
  PatchOptions,
} from "./options.js";

type VerbOptions = ListOptions &
  PageOptions &
  ApplyOptions &
  PatchOptions &
  DeleteOptions & { synced: boolean };

const NAMES: OptionNames<VerbOptions> = {
  signal: true,
  timeoutMs: true,
  resourceVersion: true,
  resourceVersionMatch: true,
  labelSelector: true,
  fieldSelector: true,
  pageSize: true,
  limit: true,
  continue: true,
  synced: true,
  dryRun: true,
  fieldManager: true,
  fieldValidation: true,
  force: true,
  type: true,
  preconditions: true,
  propagationPolicy: true,
  gracePeriodSeconds: true,
};

/**
 * Refuses an option that no verb has: a misspelt selector or `dryRun` would widen a deletion.
 * Another verb's option passes, since programs give one object to several calls.
 */
export function checkVerbOptions(options: object): void {
  checkOptions<Partial<VerbOptions>>("A request", options, NAMES);
}
