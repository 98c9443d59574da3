import type { CronTabStatus, Workload } from "./common.js";

/**
 * Runs a container on a schedule.
 * @group stable.example.com
 * @version v1
 * @shortName ct
 * @storageversion
 * @subresource status
 * @subresource scale specpath=.spec.replicas statuspath=.status.replicas
 * @printcolumn name=Schedule jsonPath=.spec.cronSpec
 * @printcolumn name=Image jsonPath=.spec.image
 * @printcolumn name=Ready jsonPath=.status.conditions[?(@.type=="Ready")].status
 * @printcolumn name=Age jsonPath=.metadata.creationTimestamp
 * @selectablefield .spec.image .spec.suspend
 */
export interface CronTab {
  spec: CronTabSpec;
  status?: CronTabStatus;
}

/** What to run, and when. */
export interface CronTabSpec extends Workload {
  /**
   * Minute, hour, day of month, month and day of week, with one space between them.
   * @pattern ^\S{1,200}( \S{1,200}){4}$
   */
  cronSpec: string;
}
