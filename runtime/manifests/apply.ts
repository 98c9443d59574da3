import type { Connection } from "../client/connection.js";
import type { KubernetesObject, List, UnknownObject } from "../meta/object.js";
import { InputError } from "../meta/reading/error.js";
import type { DeepReadonly } from "../meta/views.js";
import { checkOptions } from "../util/options.js";
import { faultOf, type Sourced, sourced } from "./load.js";
import type { ManifestChange } from "./outcome.js";
import { type ApplyManifestsOptions, checkValues, OPTIONS } from "./options.js";
import { Run } from "./run.js";

/** An object of any kind, typed or not, or a `List` of them. */
export type ManifestObject =
  | DeepReadonly<KubernetesObject>
  | DeepReadonly<UnknownObject>
  | DeepReadonly<List<KubernetesObject>>;

/**
 * Applies objects of any kinds on the server, in an order that works. It resolves with one change
 * for each object, in the order given, and then one for each pruned object. If any part fails, it
 * rejects with an `ApplyError` that says what was done.
 */
export async function applyManifests(
  connection: Connection,
  objects: readonly ManifestObject[],
  options: ApplyManifestsOptions,
): Promise<ManifestChange[]> {
  if (!Array.isArray(objects)) throw new TypeError("applyManifests takes a list of objects");
  return applySourced(connection, sourced(objects), options);
}

/** The same, for objects that say where they came from. */
export async function applySourced(
  connection: Connection,
  manifests: readonly Sourced[],
  options: ApplyManifestsOptions,
): Promise<ManifestChange[]> {
  checkOptions("applyManifests", options, OPTIONS);
  const { fieldManager, namespace, applySet, allowEmpty, signal } = options;
  if (!fieldManager) throw new TypeError("applyManifests needs a fieldManager");
  checkValues(options);
  if (namespace === "") throw new TypeError("applyManifests was given an empty namespace");
  if (applySet !== undefined && manifests.length === 0 && !allowEmpty) {
    throw new TypeError(
      `Nothing was pruned: no objects were given. Pass allowEmpty to delete all of ${applySet}`,
    );
  }
  for (const { object, place } of manifests) {
    const fault = faultOf(object);
    if (fault) throw new InputError(`${place()}: ${fault}`);
  }
  return new Run(signal ? connection.with({ signal }) : connection, options).run(manifests);
}
