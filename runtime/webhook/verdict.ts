import { type Logger, withFields } from "../util/logger.js";
import type { UnknownObject } from "../meta/object.js";
import type { Status, StatusCause } from "../meta/status.js";
import type { DeepReadonly } from "../meta/views.js";
import type { AdmissionRequest, Review } from "./review.js";

/** The `Review` that a handler gets, and the record of what it said. */
export class Verdict implements Review {
  readonly request: AdmissionRequest;
  readonly previous: DeepReadonly<UnknownObject> | undefined;
  readonly warnings: string[] = [];
  readonly #causes: StatusCause[] = [];
  readonly #denials: string[] = [];
  readonly #webhook: string;
  readonly #logger: Logger;
  // Made on demand: it would cost more than all the rest of a short review.
  #abort: AbortController | undefined;

  constructor(request: AdmissionRequest, webhook: string, logger: Logger) {
    this.request = request;
    this.previous = request.oldObject ?? undefined;
    this.#webhook = webhook;
    this.#logger = logger;
  }

  get signal(): AbortSignal {
    return (this.#abort ??= new AbortController()).signal;
  }

  get logger(): Logger {
    const { uid, operation, kind, namespace, name } = this.request;
    const webhook = this.#webhook;
    return withFields(this.#logger, { webhook, uid, operation, kind: kind.kind, namespace, name });
  }

  // `String` keeps a caller without types from sending an answer that the apiserver cannot read.
  readonly invalid = (field: string, message: string): void => {
    const cause = { reason: "FieldValueInvalid", field: String(field), message: String(message) };
    this.#causes.push(cause);
  };

  readonly deny = (message: string): void => void this.#denials.push(String(message));

  readonly warn = (message: string): void => void this.warnings.push(String(message));

  /** Tells the handler that nobody waits for it any more. */
  abort(reason: Error): void {
    (this.#abort ??= new AbortController()).abort(reason);
  }

  /** Why the request is denied, if it is. */
  denial(): Status | undefined {
    const causes = this.#causes;
    if (causes.length + this.#denials.length === 0) return undefined;

    const { kind, object, oldObject } = this.request;
    const metadata = (object ?? oldObject)?.metadata;
    const name = this.request.name || metadata?.name || metadata?.generateName || "";
    const details = { group: kind.group, kind: kind.kind, name, causes };
    const faults = causes.map(({ field, message }) => `${field}: ${message}`);
    if (this.#denials.length > 0) {
      const message = [...this.#denials, ...faults].join("; ");
      return { status: "Failure", code: 403, reason: "Forbidden", message, details };
    }
    const message = `${kind.kind} "${name}" is invalid: ${faults.join("; ")}`;
    return { status: "Failure", code: 422, reason: "Invalid", message, details };
  }
}
