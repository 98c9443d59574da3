import { randomBytes } from "node:crypto";
import { TokenBucket } from "../../util/backoff.js";
import { timestamp } from "../../meta/time.js";
import type { Cached } from "../../meta/views.js";

/** Whether an Event reports the usual course of things, or trouble. */
export type EventType = "Normal" | "Warning";

/** The occurrences that one Event object stands for. */
export interface Series {
  readonly name: string;
  readonly involvedObject: Involved;
  readonly type: EventType;
  readonly reason: string;
  readonly firstTimestamp: string;
  lastTimestamp: string;
  message: string;
  count: number;
  /** Whether the Event object was created. */
  stored: boolean;
}

interface Involved {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
}

/** The series of one object, type and reason. */
interface Similar {
  readonly byMessage: Map<string, Series>;
  combined?: Series;
  lastAt: number;
}

// These are client-go's figures.
const RATE = { perSecond: 1 / 300, burst: 25 };
const COMBINE_FROM = 10;
const COMBINE_WINDOW_MS = 10 * 60_000;
const MAX_REMEMBERED = 4096;

const MAX_MESSAGE = 1024;

/** Counts repeats, combines events that differ only in their message, and limits each object's rate. */
export class Correlator {
  readonly #similar = new Map<string, Similar>();
  readonly #limits = new Map<string, TokenBucket>();

  /** Counts an occurrence in its series. */
  count(object: Cached, type: EventType, reason: string, text: string): Series {
    const message = text.length > MAX_MESSAGE ? `${text.slice(0, MAX_MESSAGE - 3)}...` : text;
    const now = performance.now();
    const similar = recall(
      this.#similar,
      `${idOf(object.metadata, type)} ${reason}`,
      (): Similar => ({
        byMessage: new Map(),
        lastAt: now,
      }),
    );
    const { byMessage } = similar;
    if (now - similar.lastAt > COMBINE_WINDOW_MS && byMessage.size >= COMBINE_FROM - 1)
      byMessage.clear();
    similar.lastAt = now;

    let series = byMessage.get(message);
    if (!series && byMessage.size < COMBINE_FROM - 1) {
      byMessage.set(message, (series = begin(object, type, reason, message)));
    } else if (!series) {
      series = similar.combined ??= begin(object, type, reason, message);
      series.message = `(combined from similar events): ${message}`;
    }
    series.count++;
    series.lastTimestamp = timestamp();
    return series;
  }

  /** Whether the series' object may have another write now. */
  admits({ involvedObject, type }: Series): boolean {
    return recall(this.#limits, idOf(involvedObject, type), () => new TokenBucket(RATE)).tryTake();
  }
}

function idOf(object: Pick<Cached["metadata"], "uid" | "name">, type: EventType): string {
  return `${object.uid} ${object.name} ${type}`;
}

function begin(object: Cached, type: EventType, reason: string, message: string): Series {
  const { apiVersion, kind } = object;
  const { namespace, name, uid, resourceVersion } = object.metadata;
  // Some kinds have names that an Event may not have, such as `system:node`.
  const stem =
    name
      .toLowerCase()
      .slice(0, 200)
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "event";
  const now = timestamp();
  return {
    name: `${stem}.${randomBytes(8).toString("hex")}`,
    involvedObject: { apiVersion, kind, namespace, name, uid, resourceVersion },
    type,
    reason,
    message,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 0,
    stored: false,
  };
}

/** Finds or makes an entry, and forgets the one that was used longest ago. */
function recall<T>(entries: Map<string, T>, id: string, make: () => T): T {
  const entry = entries.get(id) ?? make();
  entries.delete(id);
  entries.set(id, entry);
  if (entries.size > MAX_REMEMBERED) entries.delete(entries.keys().next().value as string);
  return entry;
}
