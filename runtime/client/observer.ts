import type { KubernetesObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import type { Status } from "../meta/status.js";
import type { HttpRequest } from "../transport/transport.js";

/** One attempt at a request, once its headers or its failure came. */
export interface ObservedRequest {
  readonly method: HttpRequest["method"];
  readonly host: string;
  /** Absent when no answer came. */
  readonly status: number | undefined;
  readonly durationMs: number;
}

/** What a write was aimed at. */
export interface WriteTarget {
  readonly verb: "create" | "update" | "patch" | "apply" | "delete" | "deletecollection";
  readonly resource: Resource;
  readonly namespace: string | undefined;
  /** Absent on a create, whose result has it, and on a collection delete. */
  readonly name: string | undefined;
  readonly subresource: string | undefined;
}

/** A write that succeeded and was no dry run. */
export interface ObservedWrite extends WriteTarget {
  /** The request's body, as it was sent. */
  readonly body: string;
  /** The answer, which the caller gets too: an object, a subresource's object, a list or a `Status`. */
  readonly result: KubernetesObject | Status;
}

/** Hears what a connection does, before the caller does. Its methods must not throw. */
export interface ConnectionObserver {
  onRequest?(request: ObservedRequest): void;
  onWrite?(write: ObservedWrite): void;
  /** @internal Hears of work other than requests, and returns the function to call at its end. */
  onWorkBegun?(work: string): () => void;
  /** @internal Hears of each write as it begins. `done` settles after its `onWrite`. */
  onWriteBegun?(done: Promise<unknown>): void;
  /** @internal Asked as each write begins, which then also aborts with the signal that it returns. */
  signalOfCaller?(): AbortSignal | undefined;
}
