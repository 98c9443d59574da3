import { TerminalError } from "../../controller/errors.js";
import { isApiError } from "../../transport/api-error.js";
import { messageOf } from "../../util/errors.js";

const MAX_NAMED = 5;

/** What an operator's reconciles threw, and which of them are due to be retried. */
export class Failures {
  /** How many calls of `quiet` are waiting. */
  listeners = 0;
  /** The errors that the test has not been told of, by the name of their work. */
  readonly #untold = new Map<string, unknown>();
  /** The errors whose work is due to be retried. */
  readonly #due = new Map<string, unknown>();

  get awaitsRetries(): boolean {
    return this.#due.size > 0;
  }

  /** Hears that work has begun, and returns what hears of its end. */
  readonly onWorkBegun = (work: string): ((failure?: { error: unknown }) => void) => {
    const isAwaited = this.listeners > 0;
    return (failure) => {
      const earlier = this.#due.has(work) && messageOf(this.#due.get(work));
      this.#due.delete(work);
      if (!failure) return;
      const { error } = failure;
      if (!(error instanceof TerminalError)) this.#due.set(work, error);
      // Racing once with another write is no fault. Nor is it news that a retry failed in the same
      // way while the test was still removing the cause.
      const isExpected =
        earlier === false
          ? isApiError(error, "Conflict", "NotFound")
          : earlier === messageOf(error) && !isAwaited;
      if (!isExpected && !this.#untold.has(work)) this.#untold.set(work, error);
    };
  };

  /** Throws the errors that the test has not been told of, if there are any. */
  throwUntold(): void {
    const untold = [...this.#untold];
    this.#untold.clear();
    if (untold.length > 0) throw summaryOf(untold, "threw");
  }

  /** The error for retries that cannot be waited for. */
  stillDue(): Error {
    return summaryOf([...this.#due], "waits for its retry, after it threw");
  }
}

function summaryOf(failures: [work: string, error: unknown][], did: string): Error {
  const lines = failures
    .slice(0, MAX_NAMED)
    .map(([work, error]) => `${work.replace(/^t/, "T")} ${did}: ${messageOf(error)}`);
  if (failures.length > MAX_NAMED) lines.push(`So did ${failures.length - MAX_NAMED} more`);
  return new Error(lines.join("\n"), { cause: failures[0]?.[1] });
}
