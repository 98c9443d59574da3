import type { Connection } from "../../client/connection.js";
import type { ObjectOf, Resource } from "../../meta/resource.js";
import type { Cached, Input } from "../../meta/views.js";
import type { Logger } from "../../util/logger.js";
import type { Defaulter, UserInfo, Validator } from "../../webhook/review.js";
import type { Spokes } from "../../webhook/spoke.js";
import type { Storage } from "../storage/storage.js";

type Awaitable<T> = T | Promise<T>;

/** What a handler knows of the request. It has been authorized. */
export interface ServedRequest {
  /** Who is asking. */
  readonly user: UserInfo;
  /** Empty for a cluster-scoped kind, and in a list of all namespaces. */
  readonly namespace: string;
  /** Empty in a list. */
  readonly name: string;
  /** The parameters of the request's URL. */
  readonly query: URLSearchParams;
  /** The handler must then change nothing. Writes through `served` are dry runs by themselves. */
  readonly dryRun: boolean;
  /** Aborts when the caller has gone, or its time is up. */
  readonly signal: AbortSignal;
  /** Where the handler reports. */
  readonly logger: Logger;
  /** Reads and writes the served kinds within this process. The user's roles do not limit it. */
  readonly served: Connection;
  /** Shows the client a warning. */
  readonly warn: (message: string) => void;
}

/** Answers for a subresource of an object that exists. What a handler returns is sent as JSON. */
export interface SubresourceHandlers<T> {
  /** Handles a GET. */
  readonly get?: (object: T, request: ServedRequest) => Awaitable<object>;
  /** Handles a POST. Nothing has checked `body`. */
  readonly create?: (object: T, body: unknown, request: ServedRequest) => Awaitable<object | void>;
  /** Handles a PUT. Nothing has checked `body`. */
  readonly update?: (object: T, body: unknown, request: ServedRequest) => Awaitable<object | void>;
}

/** What any served kind can have. */
export interface ServedKind<R extends Resource> {
  /** Its own subresources, by name. RBAC knows each as `PLURAL/NAME`. */
  readonly subresources?: {
    readonly [name: string]: SubresourceHandlers<Cached<ObjectOf<R>, R["scope"]>>;
  };
  /** Converts its other versions, as in `Webhooks.convert`. Without it only `apiVersion` changes. */
  readonly convert?: Spokes<R>;
}

/** A kind that has every verb, over a `Storage`. */
export interface StoredKind<R extends Resource> extends ServedKind<R> {
  /** Where its objects are kept. */
  readonly storage: Storage;
  /** Fills in or edits what is written, as in `Webhooks.default`. */
  readonly default?: Defaulter<ObjectOf<R>>;
  /** Judges what is written, as in `Webhooks.validate`. */
  readonly validate?: Validator<ObjectOf<R>>;
  /** Only a computed kind has this. */
  readonly get?: never;
  /** Only a computed kind has this. */
  readonly list?: never;
}

/** A kind whose objects are made on request. It has the verbs `get` and `list`. */
export interface ComputedKind<R extends Resource> extends ServedKind<R> {
  /** The object of the request's name and namespace, or nothing for a 404. */
  readonly get: (request: ServedRequest) => Awaitable<Input<ObjectOf<R>> | undefined>;
  /** The objects in any order. The server applies the namespace, selectors and paging. */
  readonly list: (
    request: ServedRequest,
  ) => Awaitable<Iterable<Input<ObjectOf<R>>>> | AsyncIterable<Input<ObjectOf<R>>>;
  /** Only a stored kind has this. */
  readonly storage?: never;
}
