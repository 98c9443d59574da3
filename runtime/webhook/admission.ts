import { deepEqual, isObject } from "../util/json.js";
import type { Logger } from "../util/logger.js";
import type { UnknownObject } from "../meta/object.js";
import { startTimer, timeoutError } from "../util/signals.js";
import type { Status } from "../meta/status.js";
import type { DeepReadonly } from "../meta/views.js";
import { Draft } from "./draft.js";
import { describeFailure, withoutMessage } from "./failure.js";
import type { AdmissionHook } from "./hooks.js";
import type { AdmissionRequest } from "./review.js";
import { Verdict } from "./verdict.js";

/** The `response` of an AdmissionReview. */
export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  status?: Status;
  warnings?: string[];
  /** A JSON Patch, in base64. */
  patch?: string;
  patchType?: "JSONPatch";
}

/** The denial has to arrive while the apiserver still waits for it. */
const HANDLER_MS_PER_SECOND = 900;

/** One call of an admission webhook. */
export class Admission {
  readonly #hook: AdmissionHook;
  readonly #verdict: Verdict;
  /** What a mutating handler edits. */
  readonly draft: Draft<UnknownObject> | undefined;

  constructor(hook: AdmissionHook, request: AdmissionRequest, logger: Logger) {
    this.#hook = hook;
    this.#verdict = new Verdict(request, hook.name, logger);
    if (hook.mutating && request.object) this.draft = new Draft(request.object as UnknownObject);
  }

  /** Runs the handler. Any failure is a denial. The result is a promise only if the handler's is. */
  decide(timeoutSeconds = Infinity): AdmissionResponse | Promise<AdmissionResponse> {
    const hook = this.#hook;
    const { request } = this.#verdict;
    try {
      if (!hook.reviewFinalizerRemoval && onlyRemovesFinalizers(request)) {
        return { uid: request.uid, allowed: true };
      }
      const object = this.draft?.value ?? (request.object as UnknownObject | null) ?? undefined;
      const result: unknown = hook.handle(object, this.#verdict);
      if (!isObject(result) || typeof result.then !== "function") return this.#conclude(result);
      return this.#await(result, Math.min(hook.settings.timeoutSeconds, timeoutSeconds));
    } catch (error) {
      return this.#fail(error);
    }
  }

  #await(pending: unknown, timeoutSeconds: number): Promise<AdmissionResponse> {
    const ms = timeoutSeconds * HANDLER_MS_PER_SECOND;
    return new Promise((resolve) => {
      let late = false;
      const cancel = startTimer(ms, () => {
        late = true;
        const err = timeoutError(`the handler did not finish within ${ms} ms`);
        this.#verdict.abort(err);
        resolve(this.#denyFor(err, { code: 504, reason: "Timeout", message: err.message }));
      });
      const settle = (outcome: AdmissionResponse): void => {
        cancel();
        resolve(outcome);
      };
      Promise.resolve(pending)
        .then((result) => late || settle(this.#conclude(result)))
        .catch((error: unknown) => late || settle(this.#fail(error)));
    });
  }

  #conclude(result: unknown): AdmissionResponse {
    const status = this.#verdict.denial();
    if (status) return this.#respond(status);
    // A handler that returns `false`, a list of faults or a new object must not pass for one that agrees.
    if (result !== undefined && result !== this.draft?.value) {
      throw new TypeError(
        "it returned a value. A handler edits the object in place, or calls review.invalid() or review.deny()",
      );
    }
    const response = this.#respond(undefined);
    const patch = this.draft?.patch();
    if (patch) {
      response.patch = Buffer.from(patch).toString("base64");
      response.patchType = "JSONPatch";
    }
    return response;
  }

  #fail(error: unknown): AdmissionResponse {
    const { kind, object, oldObject } = this.#verdict.request;
    const err = kind.kind === "Secret" && !kind.group ? withoutMessage(error) : error;
    const message = `the handler failed: ${describeFailure(err, object ?? oldObject)}`;
    return this.#denyFor(err, { code: 500, reason: "InternalError", message });
  }

  #denyFor(err: unknown, status: Status): AdmissionResponse {
    this.#verdict.logger.error({ err }, "An admission handler failed, so the request was denied");
    return this.#respond({ status: "Failure", ...status });
  }

  #respond(denial: Status | undefined): AdmissionResponse {
    const { request, warnings } = this.#verdict;
    const response: AdmissionResponse = { uid: request.uid, allowed: !denial };
    if (denial) response.status = denial;
    if (warnings.length > 0) response.warnings = warnings;
    return response;
  }
}

/** Denying such an update would keep an object that no longer passes validation from ever going away. */
function onlyRemovesFinalizers({ object, oldObject }: AdmissionRequest): boolean {
  const before = oldObject?.metadata?.finalizers;
  if (!object || !oldObject || !before) return false;
  const after = object.metadata?.finalizers ?? [];
  if (after.length >= before.length) return false;
  const known = new Set(before);
  return after.every((name) => known.has(name)) && deepEqual(rest(object), rest(oldObject));
}

/** An object without its finalizers, and without the bookkeeping that any update may change. */
function rest(object: DeepReadonly<UnknownObject>): object {
  const ignored = { finalizers: 0, managedFields: 0, resourceVersion: 0, generation: 0 };
  return { ...object, metadata: { ...object.metadata, ...ignored } };
}
