import { faultOf } from "../../manifests/load.js";
import { groupKindOf } from "../../manifests/order.js";
import type { UnknownObject } from "../../meta/object.js";
import { InputError } from "../../meta/reading/error.js";
import { parseManifests } from "../../meta/reading/parse.js";
import { isSecret, withoutStringData } from "../../meta/secret.js";
import { type Fields, isObject } from "../../util/json.js";
import { ChartError } from "./errors.js";

/** An object of a release, as messages name it. */
export function nameOf({ kind, metadata }: UnknownObject): string {
  return `${kind} ${metadata.name}`;
}

/** Whether an object is one that pods read their settings from. */
export function isConfiguration(object: UnknownObject): boolean {
  return ["Secret", "ConfigMap"].includes(groupKindOf(object));
}

/** The objects in helm's output, in the form in which they are applied. Throws `ChartError`. */
export function objectsIn(output: Uint8Array): UnknownObject[] {
  try {
    return parseManifests(output, "helm's output").map(({ object, placeOf }) => {
      const fault = faultOf(object) ?? (!(object.metadata as Fields).name && "needs metadata.name");
      if (fault) throw new InputError(`${placeOf()}: ${fault}`);
      return tidy(object as UnknownObject);
    });
  } catch (error) {
    throw error instanceof InputError ? new ChartError("RenderFailed", error.message) : error;
  }
}

function tidy(given: UnknownObject): UnknownObject {
  const { status: _status, ...object } = withoutNulls(given) as UnknownObject;
  // Owners and the server's own fields are not the chart's to set.
  const { name, namespace, labels, annotations, finalizers } = object.metadata;
  const metadata = withoutNulls({
    name,
    namespace: namespace || null,
    labels,
    annotations,
    finalizers,
  });
  const result = { ...object, metadata } as UnknownObject;
  if (isConfiguration(given)) {
    for (const field of ["data", "stringData", "binaryData"])
      if (field in result) result[field] = textsOf(given, field);
  }
  // A Job that removed itself would be taken for drift, and run again and again.
  if (groupKindOf(given) === "Job.batch" && isObject(result.spec))
    delete result.spec.ttlSecondsAfterFinished;
  return isSecret(result) ? withoutStringData(result) : result;
}

/** A key with nothing after it is an empty text. The server's own refusal of the rest would quote it. */
function textsOf(object: UnknownObject, field: string): Fields {
  const data = object[field];
  const entries = Object.entries(data ?? {}).map(([key, value]) => [key, value ?? ""]);
  if (!isObject(data) || entries.some(([, value]) => typeof value !== "string"))
    throw new InputError(`${nameOf(object)}: its ${field} must be a mapping of texts`);
  return Object.fromEntries(entries) as Fields;
}

/** Templates leave many keys empty. The server drops those, so they would look like drift for ever. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, each]) => each !== null && each !== undefined);
  return Object.fromEntries(entries.map(([key, each]) => [key, withoutNulls(each)]));
}
