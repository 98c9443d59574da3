import { isApiError } from "../../transport/api-error.js";
import { typeOfError } from "../../util/errors.js";
import { NotOwnedError } from "../errors.js";

/** Words that the server chose, which cannot be a user's value. */
const NAME = /^[A-Z][A-Za-z]{0,63}$/;

/**
 * The reason and message of the Event about a failure. More people can read Events than logs, and
 * an error's message can hold anything, so only its type and what the server pointed at are given.
 */
export function failureEvent(error: unknown, cleaning: boolean): [reason: string, message: string] {
  const [reason, what] = cleaning
    ? ["CleanUpFailed", "clean-up"]
    : ["ReconcileFailed", "reconcile"];
  return [reason, `The ${what} failed: ${safeSummary(error)}. The operator's log has the details`];
}

function safeSummary(error: unknown): string {
  if (error instanceof NotOwnedError) return error.message;
  if (!isApiError(error)) return typeOfError(error);
  const { kind, causes = [] } = error.status.details ?? {};
  // A path ends before a key in brackets, which is the user's text.
  const paths = causes.map(({ field }) => field?.match(/^(\w|\.|\[\d+\])+/)?.[0]);
  const fields = [...new Set(paths.filter(Boolean))].slice(0, 3).join(", ");
  return [
    `the server answered ${NAME.test(error.reason) ? error.reason : error.code}`,
    kind && `for ${kind}`,
    fields && `(${fields})`,
  ]
    .filter(Boolean)
    .join(" ");
}
