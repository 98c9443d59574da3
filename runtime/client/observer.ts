import type { HttpRequest } from "../transport/transport.js";
import type { Writer } from "./write.js";

/** One attempt at a request, once its headers or its failure came. */
export interface ObservedRequest {
  /** The HTTP method. */
  readonly method: HttpRequest["method"];
  /** The apiserver's host. */
  readonly host: string;
  /** Absent when no answer came. */
  readonly status: number | undefined;
  /** The time until the headers or the failure. */
  readonly durationMs: number;
}

/** Hears what a connection does, before the caller does. Its methods must not throw. */
export interface ConnectionObserver {
  /** Called after each attempt, retries included. */
  onRequest?(request: ObservedRequest): void;
  /** @internal Hears of work other than requests, and returns the function to call at its end. */
  onWorkBegun?(work: string): (failure?: { error: unknown }) => void;
  /** @internal Asked as each write begins on a connection that has no writer of its own. */
  writerOfCaller?(): Writer | undefined;
}
