import type { Resource } from "../meta/resource.js";
import type { Query } from "./paths.js";

/** One call of a verb that changes something, before it is encoded. */
export interface Write {
  readonly verb: "create" | "update" | "patch" | "apply" | "delete" | "deletecollection";
  readonly resource: Resource;
  readonly namespace: string | undefined;
  /** Absent on a create, whose body has it, and on a collection delete. */
  readonly name: string | undefined;
  readonly subresource: string | undefined;
  readonly path: string;
  readonly query?: Query | undefined;
  readonly contentType?: string | undefined;
  readonly body: object;
  readonly fieldManager: string | undefined;
  readonly dryRun: boolean | undefined;
}

/** Sends a write to the server, and gives its answer. */
export type SendWrite = (write: Write) => Promise<unknown>;

/** Someone on whose behalf writes are made, such as a reconcile, and through whom each one passes. */
export interface Writer {
  /** Read as each request that changes something begins, which then aborts with it. */
  readonly signal: AbortSignal;
  /** The default of a connection that writes through it. */
  readonly fieldManager: string;
  write(write: Write, send: SendWrite): Promise<unknown>;
}
