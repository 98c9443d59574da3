import { getField } from "../../../util/json.js";
import { abortable, LinkedAbort, sleep } from "../../../util/signals.js";
import type { Status, StatusReason } from "../../../meta/status.js";
import { REASONS } from "../../../transport/api-error.js";
import type { HttpRequest, HttpResponse } from "../../../transport/transport.js";
import { detailsOf, StatusError } from "../../../apiserver/status.js";
import { respond, respondWithFailure } from "../../../apiserver/response.js";
import { type Action, type ActionMatch, actionOf, matcher } from "./action.js";
import type { Activity } from "./activity.js";

const CODES: Readonly<Record<string, number>> = {
  AlreadyExists: 409,
  Expired: 410,
  ...Object.fromEntries(Object.entries(REASONS).map(([code, reason]) => [reason, Number(code)])),
  ServerTimeout: 500,
};

/** What a reactor answers with: JSON, or text such as a pod's log. */
export type Answer = object | string;

/** Chooses what happens to the requests that `once` or `always` matched. */
export interface Reaction {
  /** Fails them with a reason such as `"Conflict"`, with a `Status`, or as the network would with an `Error`. */
  fail(failure: StatusReason | Status | Error): Reactor;
  /** Holds them for some milliseconds, or until a promise resolves, and then serves them. */
  delay(wait: number | PromiseLike<unknown>): Reactor;
  /** Answers in the server's place. A function may return nothing, to let the server answer after all. */
  reply(answer: Answer | ((action: Action) => Answer | void | Promise<Answer | void>)): Reactor;
}

/** A reaction that is in place. */
export interface Reactor {
  /** How many requests it has met. */
  readonly calls: number;
  /** Lets later requests through untouched. */
  remove(): void;
}

type React = (action: Action, signal: AbortSignal) => Promise<HttpResponse | undefined>;

interface Entry extends Reactor {
  calls: number;
  readonly once: boolean;
  readonly matches: (action: Action) => boolean;
  readonly react: React;
}

/** A server's reactors. The newest sees a request first. */
export class Reactors {
  readonly #entries = new Set<Entry>();
  readonly #activity: Activity;

  constructor(activity: Activity) {
    this.#activity = activity;
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  on(match: ActionMatch, once: boolean): Reaction {
    const matches = matcher(match);
    const add = (react: React): Reactor => {
      const remove = (): void => void this.#entries.delete(entry);
      const entry: Entry = { calls: 0, once, matches, react, remove };
      this.#entries.add(entry);
      return entry;
    };
    return {
      fail: (failure) => add(failWith(failure)),
      delay: (wait) =>
        add(async (_, signal) => {
          if (typeof wait === "number") await this.#activity.delayed(sleep(wait, signal));
          else await this.#activity.heldByTest(abortable(Promise.resolve(wait), signal));
          return undefined;
        }),
      reply: (answer) =>
        add(async (action, signal) => {
          const given = typeof answer === "function" ? (answer(action) as Answer) : answer;
          const body: Answer | undefined = await abortable(Promise.resolve(given), signal);
          if (body !== undefined) return respond(action.verb === "create" ? 201 : 200, body);
        }),
    };
  }

  /** Runs the reactors that match a request, until one answers, it times out or `closed` aborts. */
  async run(http: HttpRequest, closed: AbortSignal): Promise<HttpResponse | undefined> {
    const { signal, timeoutMs, method, path } = http;
    const action = actionOf(http);
    const abort = new LinkedAbort(signal, closed);
    if (timeoutMs)
      abort.abortAfter(timeoutMs, `${method} ${path}: no answer within ${timeoutMs} ms`);
    try {
      for (const entry of [...this.#entries].reverse()) {
        if (!this.#entries.has(entry) || !entry.matches(action)) continue;
        if (entry.once) entry.remove();
        entry.calls++;
        const response = await entry.react(action, abort.signal);
        if (response) return response;
      }
      return undefined;
    } finally {
      abort.unlink();
    }
  }
}

function failWith(failure: StatusReason | Status | Error): React {
  if (failure instanceof Error) return () => Promise.reject(failure);
  const status: Status = typeof failure === "string" ? { reason: failure } : failure;
  const code = status.code ?? getField(CODES, status.reason ?? "");
  if (code === undefined) {
    throw new TypeError(
      `fail() needs a code, or one of these reasons: ${Object.keys(CODES).join(", ")}`,
    );
  }
  const { reason = Object.keys(CODES).find((each) => CODES[each] === code) ?? "" } = status;
  const { message = `a reactor failed this request with ${reason || code}` } = status;
  return async ({ group, resource, name = "" }) => {
    const details = { ...detailsOf({ group, plural: resource }, name), ...status.details };
    return respondWithFailure(new StatusError(code, reason, message, details));
  };
}
