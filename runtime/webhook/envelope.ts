import { type Fields, isObject } from "../util/json.js";
import type { ConversionRequest } from "./conversion.js";
import { BadReview, decodeReview } from "./decode.js";
import type { AdmissionRequest } from "./review.js";

/** A review's request, and the way to send its response. */
export interface Envelope<Request> {
  readonly request: Request;
  /** The whole answer, given the JSON text of its `response`. */
  wrap(response: string): string;
}

/** The objects that a request for each operation carries. */
const OBJECTS: ReadonlyMap<unknown, readonly string[]> = new Map([
  ["CREATE", ["object"]],
  ["UPDATE", ["object", "oldObject"]],
  ["DELETE", ["oldObject"]],
  ["CONNECT", []],
]);

// No message here quotes the body, which may hold a Secret.
function lacking(kind: string, field: string, expected: string): BadReview {
  return new BadReview(400, `The ${kind}'s ${field} must be ${expected}`);
}

function open(text: string, kind: string, versions: readonly [string, string]): Envelope<Fields> {
  const review = decodeReview(text);
  if (!isObject(review) || review.kind !== kind) {
    throw new BadReview(400, `The body must be an object whose kind is ${kind}`);
  }
  const { apiVersion, request } = review;
  if (!versions.includes(apiVersion as string)) throw lacking(kind, "apiVersion", versions[0]);
  if (!isObject(request)) throw lacking(kind, "request", "an object");
  if (!request.uid || typeof request.uid !== "string")
    throw lacking(kind, "request.uid", "a string");
  return {
    request,
    wrap: (response) => `{"apiVersion":"${apiVersion}","kind":"${kind}","response":${response}}`,
  };
}

/** Reads an AdmissionReview, or throws `BadReview`. */
export function openAdmission(text: string): Envelope<AdmissionRequest> {
  const kind = "AdmissionReview";
  const envelope = open(text, kind, ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]);
  const { request } = envelope;
  const needed = OBJECTS.get(request.operation);
  if (!needed) throw lacking(kind, "request.operation", "CREATE, UPDATE, DELETE or CONNECT");
  if (!isObject(request.kind)) throw lacking(kind, "request.kind", "an object");
  for (const field of ["object", "oldObject"]) {
    const value = request[field];
    if (value == null ? needed.includes(field) : !isObject(value)) {
      throw lacking(kind, `request.${field}`, "an object");
    }
  }
  return envelope as unknown as Envelope<AdmissionRequest>;
}

/** Reads a ConversionReview, or throws `BadReview`. */
export function openConversion(text: string): Envelope<ConversionRequest> {
  const kind = "ConversionReview";
  const envelope = open(text, kind, ["apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1"]);
  const { desiredAPIVersion, objects } = envelope.request;
  if (typeof desiredAPIVersion !== "string") {
    throw lacking(kind, "request.desiredAPIVersion", "a string");
  }
  if (!Array.isArray(objects) || !objects.every(isObject)) {
    throw lacking(kind, "request.objects", "a list of objects");
  }
  return envelope as unknown as Envelope<ConversionRequest>;
}
