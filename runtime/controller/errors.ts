/** A failure that a retry cannot mend. It is logged, and the object waits for its next change. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
}

/** `applyOwned` found an object of that name which the reconciled object does not control. */
export class NotOwnedError extends Error {
  override readonly name = "NotOwnedError";
}

/** Ends a reconcile that has been overtaken by events, and has not failed. */
export class OvertakenError extends Error {}

/** A child was not made, because its optional kind is going. The reconcile runs again without that. */
export class KindGoneError extends OvertakenError {
  override readonly name = "KindGoneError";

  constructor(resource: string) {
    super(`The server takes no more ${resource}, so the object is reconciled without them`);
  }
}

/** A child was not made, because its owner is being deleted. */
export class OwnerCollectedError extends OvertakenError {
  override readonly name = "OwnerCollectedError";

  constructor(owner: string, kind: string, name: string) {
    super(
      `${owner} is being deleted and has given up its children, so ${kind} ${name} is not made`,
    );
  }
}

/** An added cluster does not answer, was removed, or was never added. It says nothing of its objects. */
export class ClusterUnavailableError extends Error {
  override readonly name = "ClusterUnavailableError";
  /** The cluster's name. */
  readonly cluster: string;

  constructor(cluster: string, why: string, options?: ErrorOptions) {
    super(`Cluster ${cluster} is unavailable: ${why}`, options);
    this.cluster = cluster;
  }
}

/** The Lease could not be renewed in time, or another candidate holds it. */
export class LeadershipLostError extends Error {
  override readonly name = "LeadershipLostError";
}

/** Throws unless a setting is absent or above zero. */
export function checkPositive(what: string, value: number | undefined): void {
  if (value !== undefined && !(typeof value === "number" && value > 0))
    throw new RangeError(`${what} must be a number above zero, not ${value}`);
}

/** Whether an error only says that work ended because `signal` asked it to. */
export function isAbort(error: unknown, signal: AbortSignal): boolean {
  const named = (error as Error | undefined)?.name === "AbortError";
  return signal.aborted && (named || error === signal.reason);
}
