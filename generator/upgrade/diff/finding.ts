/**
 * What a change can do. The first three are breaking: objects that were valid are `refused`, or
 * come back `altered`, or `clients` stop working. The others are warnings: objects are `extended` by
 * a field that is new, or a `warning` leaves objects and requests as they were.
 */
export type Effect = "refused" | "altered" | "clients" | "extended" | "warning";

/** One change that is not plainly safe. */
export interface Finding {
  readonly effect: Effect;
  /** A field of the objects if there are `versions`, and else of the CRD. */
  readonly path: string;
  readonly change: string;
  readonly remedy: string;
  /** The version whose objects are at stake, and the one whose schema they meet. */
  readonly versions?: readonly [from: string, to: string];
}

/** Takes a finding at a place that is already known. */
export type Report = (effect: Effect, change: string, remedy: string) => void;

/** Whether a finding makes the command fail. */
export const isBreaking = ({ effect }: Finding): boolean =>
  effect !== "warning" && effect !== "extended";

/** The remedies that several findings share. */
export const remedies = {
  newVersion: "keep it as it was, or make the change in a new version with a conversion webhook",
  tightened:
    "keep the old rule and tighten it in a new version, or check with --cluster that no object breaks it",
  widened: "make sure that every client can read the new values before anyone writes them",
  unknown: "find out what it does to stored objects, or keep it as it was",
} as const;
