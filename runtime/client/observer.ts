import type { HttpRequest } from "../transport/transport.js";
import type { Writer } from "./write.js";

/** One attempt at a request, once its headers or its failure came. */
export interface ObservedRequest {
  readonly method: HttpRequest["method"];
  readonly host: string;
  /** Absent when no answer came. */
  readonly status: number | undefined;
  readonly durationMs: number;
}

/** Hears what a connection does, before the caller does. Its methods must not throw. */
export interface ConnectionObserver {
  onRequest?(request: ObservedRequest): void;
  /** @internal Hears of work other than requests, and returns the function to call at its end. */
  onWorkBegun?(work: string): (failure?: { error: unknown }) => void;
  /** @internal Asked as each write begins on a connection that has no writer of its own. */
  writerOfCaller?(): Writer | undefined;
}
