/** A failure that a retry cannot mend. It is logged, and the object waits for its next change. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
}

/** `applyOwned` found an object of that name which the reconciled object does not control. */
export class NotOwnedError extends Error {
  override readonly name = "NotOwnedError";
}

/** A child was not made, because its owner is being deleted. The reconcile ends, and has not failed. */
export class OwnerCollectedError extends Error {
  override readonly name = "OwnerCollectedError";

  constructor(owner: string, kind: string, name: string) {
    super(
      `${owner} is being deleted and has given up its children, so ${kind} ${name} is not made`,
    );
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
