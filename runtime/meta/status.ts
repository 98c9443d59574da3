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
  apiVersion?: string;
  kind?: string;
  metadata?: ListMeta;
  /** `Success` or `Failure`. */
  status?: string;
  code?: number;
  reason?: StatusReason;
  message?: string;
  details?: StatusDetails;
}

/** What a `Status` is about. */
export interface StatusDetails {
  group?: string;
  kind?: string;
  name?: string;
  uid?: string;
  causes?: StatusCause[];
  retryAfterSeconds?: number;
}

/** One cause of a failure, such as one invalid field. */
export interface StatusCause {
  reason?: string;
  message?: string;
  /** A path such as `spec.ports[0].name`. */
  field?: string;
}
