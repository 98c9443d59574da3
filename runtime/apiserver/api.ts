import type { UnknownObject } from "../meta/object.js";
import type { Operation, UserInfo } from "../webhook/review.js";
import type { Catalog } from "./kinds/catalog.js";
import type { Kind } from "./kinds/kind.js";
import type { ApiRequest, Route } from "./request.js";
import type { StatusError } from "./status.js";
import type { Storage } from "./storage/storage.js";
import type { Column } from "./table/columns.js";

/** What the request path is given to serve. */
export interface Api {
  /** What follows the plus sign in `/version`. */
  readonly build: string;
  readonly catalog: Catalog;
  /** Asked in order: first each to mutate, then each to validate. */
  readonly admission: readonly Admission[];
  /** The longest body of a request. A Kubernetes apiserver's by default. */
  readonly maxBodyBytes?: number;
  /** Reads long lists and a watch's first events from storage only as fast as the client takes them. */
  readonly answersInParts?: boolean;
  /** Counts what all its watchers have yet to read. */
  readonly backlog?: { length: number };
  /** Where a kind's objects are kept. Kinds with the same `table` must get the same objects. */
  storageOf(kind: Kind): Storage;
  /** Gives an admitted object what it needs from the server's pools, such as a Service's address. */
  allocate?(target: Target, object: UnknownObject, old?: UnknownObject): UnknownObject;
  /** What answers in place of the standard verbs: for a computed kind, or a kind's own subresource. */
  handlerOf(kind: Kind, route: Route): Handler | undefined;
  /** The columns of a kind that has others than those of its schema. */
  columnsOf?(kind: Kind): Promise<readonly Column[] | undefined>;
  /** The answer for a group, version or resource that the catalog lacks. */
  notServed(what: string): StatusError;
  /** The answer for something that Kubernetes does, and this server does not. */
  notImplemented(what: string, code?: 404 | 406): StatusError;
}

/** What an operation acts on, and for whom. Strings are empty where they do not apply. */
export interface Target {
  readonly api: Api;
  readonly user: UserInfo;
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  readonly subresource: string;
  readonly dryRun: boolean;
  /** Collects the answer's `Warning` headers. */
  readonly warnings: string[];
}

/** A request for a resource that the server has. */
export interface Call extends Target, Omit<ApiRequest, "route"> {}

/** Answers a call, or throws a `StatusError`. It is run again if it loses a race to write. */
export type Handler = (call: Call) => Promise<Reply>;

/** What a handler answers with. */
export interface Reply {
  readonly code: number;
  readonly body: object;
  /** The further parts of a list whose first part is `body`. The last one has its metadata. */
  readonly rest?: AsyncIterable<object>;
  /** The body is no Kubernetes object, so it has no Table or other form. */
  readonly isPlain?: boolean;
}

/** A write as its endpoint shows it, so as a Scale for `scale`. A delete has no `object`. */
export interface Write {
  readonly operation: Operation;
  readonly object?: UnknownObject;
  readonly old?: UnknownObject;
}

/** Has a say in each attempt to write, dry runs included, and refuses one by throwing a `StatusError`. */
export interface Admission {
  /** Runs before the kind's own rules. It may return a changed copy of the object. */
  mutate?(target: Target, write: Write): Promise<UnknownObject | void> | void;
  /** Runs on what is about to be stored. */
  validate?(target: Target, write: Write): Promise<void> | void;
}
