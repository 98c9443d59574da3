import type { ListMeta } from "./object.js";

/** Why a request failed. Branch on this, never on the message. */
export type StatusReason =
  | "AlreadyExists"
  | "BadRequest"
  | "Conflict"
  | "Expired"
  | "Forbidden"
  | "Gone"
  | "InternalError"
  | "Invalid"
  | "MethodNotAllowed"
  | "NotAcceptable"
  | "NotFound"
  | "RequestEntityTooLarge"
  | "ServerTimeout"
  | "ServiceUnavailable"
  | "Timeout"
  | "TooManyRequests"
  | "Unauthorized"
  | "UnsupportedMediaType"
  | (string & {});

/** The server's answer to a request that returns no object. */
export interface Status {
  /** Always `v1`. */
  apiVersion?: string;
  /** Always `Status`. */
  kind?: string;
  /** Holds a new `continue` token when a paged list has expired. */
  metadata?: ListMeta;
  /** `Success` or `Failure`. */
  status?: string;
  /** The HTTP status code. */
  code?: number;
  /** Why it failed, for programs. */
  reason?: StatusReason;
  /** Why it failed, for people. */
  message?: string;
  /** The object and the fields that it is about. */
  details?: StatusDetails;
}

/** What a `Status` is about. */
export interface StatusDetails {
  /** The object's API group. */
  group?: string;
  /** The object's kind or its plural, depending on the reason. */
  kind?: string;
  /** The object's name. */
  name?: string;
  /** The object's uid. */
  uid?: string;
  /** Each thing that was wrong. */
  causes?: StatusCause[];
  /** How long to wait before trying again. */
  retryAfterSeconds?: number;
}

/** One cause of a failure, such as one invalid field. */
export interface StatusCause {
  /** Such as `FieldValueRequired`. */
  reason?: string;
  /** What is wrong, for people. */
  message?: string;
  /** A path such as `spec.ports[0].name`. */
  field?: string;
}
