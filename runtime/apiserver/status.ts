import type { ObjectMeta } from "../meta/object.js";
import { qualifiedName, type Resource } from "../meta/resource.js";
import type { Status, StatusDetails, StatusReason } from "../meta/status.js";
import type { FieldError } from "../schema/field-errors.js";

type Named = Pick<Resource, "group" | "plural">;

/** Ends a request with a failed `Status`. A handler throws it to choose its answer. */
export class StatusError extends Error {
  /** The answer to send. */
  readonly status: Status & { code: number };

  constructor(code: number, reason: StatusReason, message: string, details?: StatusDetails) {
    super(message);
    this.status = {
      kind: "Status",
      apiVersion: "v1",
      metadata: {},
      status: "Failure",
      message,
      ...(reason && { reason }),
      ...(details && { details }),
      code,
    };
  }
}

/** The details that name an object. The server puts the plural where the kind belongs. */
export function detailsOf({ group, plural }: Named, name: string): StatusDetails {
  return { ...(name && { name }), ...(group && { group }), kind: plural };
}

/** A 400. */
export function badRequest(message: string): StatusError {
  return new StatusError(400, "BadRequest", message);
}

/** A 404 for an object. */
export function notFound(resource: Named, name: string): StatusError {
  const message = `${qualifiedName(resource)} "${name}" not found`;
  return new StatusError(404, "NotFound", message, detailsOf(resource, name));
}

/** A 404 for a path. */
export function noSuchPath(): StatusError {
  return new StatusError(404, "NotFound", "the server could not find the requested resource", {});
}

/** A 403. */
export function forbidden(resource: Named, name: string, why: string): StatusError {
  const message = `${qualifiedName(resource)} ${name && `"${name}" `}is forbidden: ${why}`;
  return new StatusError(403, "Forbidden", message, detailsOf(resource, name));
}

/** A 413. */
export function tooLarge(limit: number): StatusError {
  return new StatusError(
    413,
    "RequestEntityTooLarge",
    `Request entity too large: limit is ${limit}`,
  );
}

/** A 409 for a write that rests on an outdated object. */
export function conflict(resource: Named, name: string, why: string): StatusError {
  const message = `Operation cannot be fulfilled on ${qualifiedName(resource)} "${name}": ${why}`;
  return new StatusError(409, "Conflict", message, detailsOf(resource, name));
}

/** The conflict of a write whose resourceVersion is not the object's. */
export function modified(resource: Named, name: string): StatusError {
  const why =
    "the object has been modified; please apply your changes to the latest version and try again";
  return conflict(resource, name, why);
}

/** A 409 for a create whose name an object has. */
export function alreadyExists(
  resource: Named,
  { name = "", deletionTimestamp }: ObjectMeta,
): StatusError {
  const state = deletionTimestamp ? "object is being deleted: " : "";
  const message = `${state}${qualifiedName(resource)} "${name}" already exists`;
  return new StatusError(409, "AlreadyExists", message, detailsOf(resource, name));
}

/** The server's answer to an error that it has no reason for. */
export function unexplained(message: string): StatusError {
  return new StatusError(500, "", message);
}

/** A 422 that lists the faults. */
export function invalid(
  { group, kind }: Pick<Resource, "group" | "kind">,
  name: string,
  causes: FieldError[],
): StatusError {
  const faults = [...new Set(causes.map(({ field, message }) => `${field}: ${message}`))];
  const subject = `${kind}${group && `.${group}`} "${name}"`;
  const list = faults.length > 1 ? `[${faults.join(", ")}]` : faults.join();
  return new StatusError(422, "Invalid", `${subject} is invalid: ${list}`, {
    ...(name && { name }),
    ...(group && { group }),
    ...(kind && { kind }),
    causes,
  });
}

/** Throws a 422 if a request's options, such as `ListOptions`, have faults. */
export function refuseBadOptions(kind: string, causes: FieldError[]): void {
  if (causes.length > 0) throw invalid({ group: "meta.k8s.io", kind }, "", causes);
}

/** A 500 that gives nothing away. Its cause belongs in the log. */
export function internalError(): StatusError {
  return new StatusError(500, "InternalError", "Internal error occurred: see the API server's log");
}
