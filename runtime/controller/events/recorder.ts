import { hostname } from "node:os";
import { isApiError, isTerminatingNamespace } from "../../transport/api-error.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { aborted, startTimer } from "../../util/signals.js";
import type { Cached } from "../../meta/views.js";
import { WorkQueue } from "../../workqueue/work-queue.js";
import { Correlator, type EventType, type Series } from "./correlator.js";

/** The resource of core Events, which `kubectl describe` shows. */
export const events: Resource<UnknownObject, "Namespaced"> = {
  group: "",
  version: "v1",
  kind: "Event",
  plural: "events",
  scope: "Namespaced",
};

/** Where the Events of cluster-scoped objects go. */
export const CLUSTER_EVENTS_NAMESPACE = "default";

const MAX_WAITING = 1000;
const MAX_ATTEMPTS = 8;
const SENDERS = 2;
const FLUSH_MS = 2000;
const REPEAT_LOG_MS = 60_000;

/** Records Events in the background. It counts repeats, limits each object's rate, and drops what it cannot send. */
export class EventRecorder {
  #connection: Connection;
  readonly #component: string;
  readonly #correlator = new Correlator();
  readonly #queue = new WorkQueue<Series>({ backoff: { initialMs: 500, maxMs: 30_000 } });
  /** Those that wait for a sender, or for a retry. */
  readonly #waiting = new Set<Series>();
  #dropped = 0;
  #loggedAt = -Infinity;

  /** `component` is the source that Events name. */
  constructor(connection: Connection, component: string) {
    if (typeof component !== "string" || !component)
      throw new TypeError("An EventRecorder takes the name of its component, and has no options");
    this.#connection = connection;
    this.#component = component;
  }

  /** @internal Sends later Events over another connection. */
  reconnect(connection: Connection): void {
    this.#connection = connection;
  }

  /** Returns at once. `reason` is one CamelCase word for programs; `message` is for people. */
  record(object: Cached, type: EventType, reason: string, message: string): void {
    const series = this.#correlator.count(object, type, reason, message);
    if (this.#waiting.has(series) || !this.#correlator.admits(series)) return;
    if (this.#waiting.size >= MAX_WAITING) return this.#drop(new Error("Too many are waiting"));
    this.#waiting.add(series);
    this.#queue.add(series);
  }

  /** Sends Events until `signal` aborts, and then for up to two seconds those that still wait. */
  async run(signal: AbortSignal): Promise<void> {
    const cutOff = new AbortController();
    const senders = Array.from({ length: SENDERS }, () => this.#keepSending(cutOff.signal));
    await aborted(signal);
    const stopTimer = startTimer(FLUSH_MS, () => cutOff.abort());
    await Promise.all([this.#queue.shutDown(), ...senders]);
    stopTimer();
  }

  async #keepSending(signal: AbortSignal): Promise<void> {
    const queue = this.#queue;
    for await (const series of queue.keys(signal)) {
      this.#waiting.delete(series);
      try {
        await this.#send(series, signal);
        queue.forget(series);
      } catch (error) {
        const refused = isApiError(error) && error.code < 500 && error.code !== 429;
        if (refused || signal.aborted || queue.failures(series) + 1 >= MAX_ATTEMPTS) {
          queue.forget(series);
          if (!isTerminatingNamespace(error)) this.#drop(error);
        } else {
          this.#waiting.add(series);
          queue.addRateLimited(series);
        }
      } finally {
        queue.done(series);
      }
    }
  }

  async #send(series: Series, signal: AbortSignal): Promise<void> {
    const { name, stored, ...fields } = series;
    const { count, lastTimestamp, message, involvedObject } = fields;
    const namespace = involvedObject.namespace ?? CLUSTER_EVENTS_NAMESPACE;
    const client = new ResourceClient<UnknownObject>(this.#connection, events, namespace);
    const patch = (): Promise<unknown> =>
      client.patch(name, { count, lastTimestamp, message }, { signal });
    const create = (): Promise<unknown> =>
      client.create(
        {
          ...fields,
          metadata: { name },
          source: { component: this.#component },
          reportingComponent: this.#component,
          reportingInstance: hostname(),
        },
        { signal },
      );
    // An Event expires after an hour, and a create whose answer was lost may have worked.
    await (stored ? patch() : create()).catch((error: unknown) => {
      if (!isApiError(error, stored ? "NotFound" : "AlreadyExists")) throw error;
      return stored ? create() : patch();
    });
    series.stored = true;
  }

  #drop(err: unknown): void {
    this.#dropped++;
    if (performance.now() - this.#loggedAt < REPEAT_LOG_MS) return;
    this.#loggedAt = performance.now();
    this.#connection.logger.warn({ err, droppedInAll: this.#dropped }, "An Event was dropped");
  }
}
