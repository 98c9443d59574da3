import type { Condition } from "kubeloom";

/** What every version of a CronTab's spec has besides its schedule. */
export interface Workload {
  /**
   * The container image to run. The defaulting webhook fills it in when it is absent.
   * @minLength 1
   * @maxLength 512
   */
  image?: string;
  /**
   * How many pods each run starts.
   * @format int32
   * @minimum 0
   * @maximum 100
   * @default 1
   */
  replicas?: number;
  /** Stops new runs from starting. */
  suspend?: boolean;
}

/** What the controller last saw. */
export interface CronTabStatus {
  /**
   * How many pods each run of the CronJob starts.
   * @format int32
   */
  replicas?: number;
  /**
   * When a run last started.
   * @format date-time
   */
  lastScheduleTime?: string;
  /**
   * `Ready` is true once the CronJob matches the spec.
   * @listType map
   * @listMapKey type
   */
  conditions?: Condition[];
}
