import type { CronTabStatus, Workload } from "./common.js";

/**
 * Runs a container on a schedule.
 * @group stable.example.com
 * @version v2
 * @subresource status
 * @subresource scale specpath=.spec.replicas statuspath=.status.replicas
 * @printcolumn name=Minute jsonPath=.spec.schedule.minute
 * @printcolumn name=Hour jsonPath=.spec.schedule.hour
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
  schedule: Schedule;
}

/** The five fields of a cron line. A run starts when they match the time. */
export interface Schedule {
  /** 0 to 59. */
  minute?: CronField;
  /** 0 to 23. */
  hour?: CronField;
  /** 1 to 31. */
  dayOfMonth?: CronField;
  /** 1 to 12, or JAN to DEC. */
  month?: CronField;
  /** 0 to 6 from Sunday, or SUN to SAT. */
  dayOfWeek?: CronField;
}

/**
 * A value, range, list or step. It has no spaces, so five of them make exactly one v1 `cronSpec`.
 * @pattern ^\S{1,200}$
 * @default "*"
 */
export type CronField = string;
