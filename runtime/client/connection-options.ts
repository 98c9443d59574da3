import {
  headerValue,
  type Impersonation,
  impersonationHeaders,
} from "../transport/impersonation.js";
import type { HttpHeaders, Middleware } from "../transport/transport.js";
import type { Rate } from "../util/backoff.js";
import type { Logger } from "../util/logger.js";
import { checkOptions, type OptionNames, overlay } from "../util/options.js";

/** What a connection applies to each of its requests. */
export interface RequestDefaults {
  /** Wraps every attempt at a request, the first outermost. */
  middleware?: readonly Middleware[] | undefined;
  /** Acts as another user. */
  impersonate?: Impersonation | undefined;
  /** Who owns the fields that writes set. By default the server takes it from `userAgent`. */
  fieldManager?: string | undefined;
  /** How long a request may take, retries included. 60,000 by default. */
  timeoutMs?: number | undefined;
  /** Cancels every request, those in flight and later ones. */
  signal?: AbortSignal | undefined;
}

/** What a connection derived by `with` can change. */
export interface DerivedOptions extends RequestDefaults {
  /** Acts as this bearer token's user, with none of the parent's credentials or impersonation. */
  token?: string;
}

/** How a connection behaves, whatever its transport. */
export interface ConnectionOptions extends RequestDefaults {
  /** By default, warnings and errors go to standard error as JSON lines. */
  logger?: Logger | undefined;
  /** What `connection.namespace` gives, in place of the context's or the pod's. */
  namespace?: string | undefined;
  /** Limits requests on this side. Off by default, because the server does so more fairly. */
  rateLimit?: Rate | undefined;
  /** `kubeloom` by default. */
  userAgent?: string | undefined;
}

/** The options in force on a connection, inherited ones included. */
export type Settings = ConnectionOptions & DerivedOptions;

const REQUEST_DEFAULTS: OptionNames<RequestDefaults> = {
  middleware: true,
  impersonate: true,
  fieldManager: true,
  timeoutMs: true,
  signal: true,
};

const DERIVED_OPTIONS: OptionNames<DerivedOptions> = { ...REQUEST_DEFAULTS, token: true };

export const CONNECTION_OPTIONS: OptionNames<ConnectionOptions> = {
  ...REQUEST_DEFAULTS,
  logger: true,
  namespace: true,
  rateLimit: true,
  userAgent: true,
};

const IMPERSONATION: OptionNames<Impersonation> = {
  user: true,
  uid: true,
  groups: true,
  extra: true,
};

/** Checks a new connection's options, and lays them over those of its parent if it has one. */
export function settingsOf(own: Settings, parent: Settings | undefined): Settings {
  if (parent) checkOptions<DerivedOptions>("connection.with()", own, DERIVED_OPTIONS);
  else checkOptions<ConnectionOptions>("Connection", own, CONNECTION_OPTIONS);
  if (own.impersonate) checkOptions("impersonate", own.impersonate, IMPERSONATION);
  if (!("token" in own)) return overlay(parent ?? {}, own);
  // Passing over a missing token would act as the parent, whose rights are usually greater.
  if (typeof own.token !== "string" || own.token.trim() === "")
    throw new TypeError("connection.with() was given a token that is empty, or is not text");
  return overlay<Settings>({ ...parent, impersonate: undefined }, own);
}

/** The headers that every request of a connection starts with. */
export function headersOf({ userAgent = "kubeloom", token, impersonate }: Settings): HttpHeaders {
  return {
    accept: "application/json",
    "user-agent": headerValue(userAgent),
    ...(token && { authorization: headerValue(`Bearer ${token.trim()}`) }),
    ...impersonationHeaders(impersonate),
  };
}
