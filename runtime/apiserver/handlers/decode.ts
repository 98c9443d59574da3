import { textOf } from "../../transport/body.js";
import { isObject } from "../../util/json.js";
import type { OwnerReference, UnknownObject } from "../../meta/object.js";
import { header } from "../../transport/body.js";
import { type FieldError, unsupportedValue } from "../../schema/field-errors.js";
import { badRequest, refuseBadOptions, StatusError } from "../status.js";
import { stringifyJson } from "../../meta/encode.js";
import { sorted } from "../../schema/json.js";
import type { ObjectType } from "../../schema/object-type.js";
import { validateManagerName } from "../../schema/validate-metadata.js";
import { repeatedFields } from "../body.js";
import type { Call } from "../api.js";

const FIELD_VALIDATIONS = ["", "Ignore", "Strict", "Warn"];
const OTHER_NAMESPACE =
  "the namespace of the provided object does not match the namespace sent on the request";
const BODY_TYPES = ["application/json", "application/yaml"];

/** The faults in the values of `dryRun`. */
export function validateDryRun(values: unknown[]): FieldError[] {
  return values.every((value) => value === "All")
    ? []
    : [unsupportedValue("dryRun", values, ["All"])];
}

/** Checks the options of a write, and returns its field manager. */
export function readWriteOptions(call: Call, kind: string, more: FieldError[] = []): string {
  const { query, http } = call;
  const manager = query.get("fieldManager") ?? "";
  const validation = query.get("fieldValidation") ?? "";
  const errors = [...more, ...validateManagerName(manager, "fieldManager")];
  errors.push(...validateDryRun(query.getAll("dryRun")));
  if (!FIELD_VALIDATIONS.includes(validation))
    errors.push(unsupportedValue("fieldValidation", validation, FIELD_VALIDATIONS));
  refuseBadOptions(kind, errors);
  return manager || header(http.headers, "user-agent")?.split("/")[0] || "unknown";
}

/** Throws a 415 unless the body is of one of these media types. */
export function checkMediaType({ mediaType }: Call, accepted: readonly string[]): void {
  if (accepted.includes(mediaType)) return;
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`;
  throw new StatusError(415, "UnsupportedMediaType", message);
}

/**
 * Decodes an object, and deals with its unknown and repeated fields as `fieldValidation` asks. `refuse` makes
 * the error for JSON that does not fit.
 */
export function decodeStrictly(
  call: Call,
  type: ObjectType,
  json: unknown,
  refuse: (why: string) => StatusError,
): UnknownObject {
  if (!isObject(json)) throw refuse("the body is not a JSON object");
  if (type.custom && !json.kind) throw refuse("Object 'Kind' is missing");
  const unknown: string[] = [];
  const object = type.decode(json, unknown, refuse);
  const faults = [
    ...repeatedFields(textOf(call.http), call.body).map((path) => `duplicate field "${path}"`),
    ...unknown.toSorted().map((path) => `unknown field ${JSON.stringify(path)}`),
  ];
  const validation = call.query.get("fieldValidation");
  if (validation === "Strict" && faults.length > 0) {
    throw refuse(`strict decoding error: ${faults.join(", ")}`);
  }
  if (validation !== "Ignore") call.warnings.push(...faults);
  if (!type.custom && (object.kind !== type.kind || object.apiVersion !== type.apiVersion)) {
    throw refuse(`it is a ${object.kind} of ${object.apiVersion}`);
  }
  return object;
}

/** The object in the body of a create or an update. */
export function decodeBody(call: Call, type: ObjectType): UnknownObject {
  checkMediaType(call, BODY_TYPES);
  const version = type.apiVersion.split("/").at(-1);
  const object = decodeStrictly(call, type, call.body, (why) =>
    badRequest(`${type.kind} in version "${version}" cannot be handled as a ${type.kind}: ${why}`),
  );
  if (object.apiVersion === type.apiVersion) return object;
  throw badRequest(
    `the API version in the data (${object.apiVersion ?? ""}) does not match the expected API version (${type.apiVersion})`,
  );
}

/** An object with the namespace of the path, whose name it must have too, and no owner twice. */
export function placeAtPath(call: Call, object: UnknownObject): UnknownObject {
  const { namespace, ...rest } = object.metadata;
  if (call.namespace && namespace && namespace !== call.namespace)
    throw badRequest(OTHER_NAMESPACE);
  if (call.name && rest.name !== call.name) {
    const why = rest.name
      ? `(${rest.name}) does not match the name on the URL (${call.name})`
      : `(${call.name} based on URL) was undeterminable: name must be provided`;
    throw badRequest(`the name of the object ${why}`);
  }
  if (rest.ownerReferences) rest.ownerReferences = distinctOwners(call, rest.ownerReferences);
  return { ...object, metadata: call.namespace ? { ...rest, namespace: call.namespace } : rest };
}

function distinctOwners({ warnings, http }: Call, owners: OwnerReference[]): OwnerReference[] {
  const distinct = [
    ...new Map(owners.map((owner) => [stringifyJson(sorted(owner)), owner])).values(),
  ];
  const repeated = owners.filter((owner) => !distinct.includes(owner)).map(({ uid }) => uid);
  if (repeated.length > 0) {
    warnings.push(
      `.metadata.ownerReferences contains duplicate entries${http.method === "PATCH" ? " after mutating admission happens" : ""}; API server dedups owner references in 1.20+, and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: ${repeated.join(", ")}`,
    );
  }
  return distinct;
}
