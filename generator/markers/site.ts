import type { Place } from "./errors.js";

/** A position in a kind's schema. */
export interface Site {
  /** Such as `CronTab.spec.ports[]`. */
  readonly path: string;
  /** The line of the nearest field. */
  readonly place: Place;
  readonly parent?: Site;
  readonly depth: number;
  /** Whether the server can pair the value with its previous one, which it cannot in a list without keys. */
  readonly hasOldValue: boolean;
  /** How many more schemas the kind may have. */
  readonly budget: { schemas: number };
}
