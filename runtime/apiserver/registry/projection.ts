import { compareText } from "../../util/text.js";
import { isObject } from "../../util/json.js";
import type { LabelSelector, ObjectMeta, UnknownObject } from "../../meta/object.js";
import { formatSelector, parseSelector } from "../../meta/selectors.js";
import { invalidValue } from "../../schema/field-errors.js";
import { badRequest, invalid, StatusError } from "../status.js";
import { type Writer, writerFor } from "./field-manager.js";
import { difference, intersection, setOf } from "../../schema/fields/field-set.js";
import { isSameOwner, readOwners, withOwners } from "../../schema/fields/owners.js";
import { stepsOf, valueAt, withValueAt } from "../../schema/json.js";
import { type ObjectType, scaleType } from "../../schema/object-type.js";
import type { Call, Target } from "../api.js";

/** What an endpoint shows of an object and takes for it: the object itself, or its Scale. */
export interface Projection {
  readonly type: ObjectType;
  writer(manager: string): Writer;
  /** What a read answers with. */
  show(object: UnknownObject): UnknownObject;
  /** What a write starts from. */
  open(object: UnknownObject): UnknownObject;
  /** The object, once what `open` gave has been edited. */
  close(edited: UnknownObject, object: UnknownObject): UnknownObject;
}

const same = (object: UnknownObject): UnknownObject => object;

/** The projection of every endpoint but `scale`. */
export function wholeObject(target: Target): Projection {
  const writer = (manager: string): Writer => writerFor(target, manager);
  return { type: target.kind.type, writer, show: same, open: same, close: same };
}

/** The projection of a call's endpoint. */
export function projectionOf(call: Call): Projection {
  return call.subresource === "scale" ? scaleProjection(call) : wholeObject(call);
}

const UNSET = -(2 ** 31);
const SCALE_REPLICAS = setOf([["spec", "replicas"]]);

function scaleProjection({ api, kind, name, http }: Call): Projection {
  const paths = kind.source.custom ? kind.source.scale : kind.strategy.scale;
  if (!paths) throw api.notImplemented(`the scale of ${kind.table}, whose paths it does not know`);
  const replicasPath = stepsOf(paths.specReplicasPath);
  const parentReplicas = setOf([replicasPath]);
  const missing = `the spec replicas field "${paths.specReplicasPath}"`;

  const scaleOf = (object: UnknownObject): UnknownObject => {
    const { namespace, uid, resourceVersion, creationTimestamp } = object.metadata;
    const selector = paths.labelSelectorPath && valueAt(object, stepsOf(paths.labelSelectorPath));
    return scaleType.decode({
      metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
      spec: { replicas: valueAt(object, replicasPath) },
      status: {
        replicas: valueAt(object, stepsOf(paths.statusReplicasPath)),
        selector: (isObject(selector) ? selectorText(selector) : selector) || undefined,
      },
    });
  };

  return {
    type: scaleType,
    writer: (manager) => ({ type: scaleType, manager, subresource: "scale", ignored: undefined }),
    show(object) {
      if (valueAt(object, replicasPath) !== undefined) return scaleOf(object);
      const message = `${missing} does not exist`;
      throw new StatusError(500, "InternalError", `Internal error occurred: ${message}`, {
        causes: [{ message }],
      });
    },
    open(object) {
      const owners = readOwners(object.metadata)
        .filter(({ fields }) => intersection(fields, parentReplicas))
        .map((owner) => ({ ...owner, apiVersion: scaleType.apiVersion, fields: SCALE_REPLICAS }));
      const scale = withOwners(scaleOf(object), owners);
      // The server stands a marker in for a missing count, so that any count written is a change.
      return valueAt(object, replicasPath) === undefined
        ? { ...scale, spec: { replicas: UNSET } }
        : scale;
    },
    close(scale, object) {
      const replicas = (valueAt(scale, ["spec", "replicas"]) ?? 0) as number;
      if (replicas === UNSET && http.method === "PATCH")
        throw badRequest(`${missing} cannot be empty`);
      if (replicas < 0 && !kind.source.custom) {
        throw invalid({ group: "autoscaling", kind: "Scale" }, name, [
          invalidValue("spec.replicas", replicas, "must be greater than or equal to 0"),
        ]);
      }
      const scalers = readOwners(scale.metadata).filter(({ fields }) =>
        intersection(fields, SCALE_REPLICAS),
      );
      const before = readOwners(object.metadata);
      const kept = before.map((owner) =>
        scalers.some((scaler) => isSameOwner(scaler, owner))
          ? owner
          : { ...owner, fields: difference(owner.fields, parentReplicas) },
      );
      const own = { apiVersion: kind.apiVersion, time: undefined, fields: parentReplicas };
      const added = scalers
        .filter((scaler) => !before.some((owner) => isSameOwner(scaler, owner)))
        .map((scaler) => ({ ...scaler, ...own }));
      const { resourceVersion = object.metadata.resourceVersion } = scale.metadata;
      const metadata = { ...object.metadata, resourceVersion } as ObjectMeta;
      const scaled = { ...withValueAt(object, replicasPath, replicas), metadata };
      return withOwners(scaled, [...kept, ...added]);
    },
  };
}

/** A selector as Go prints one: with its keys in order, and the values of each too. */
function selectorText(selector: LabelSelector): string {
  return parseSelector(selector)
    .sort((a, b) => compareText(a.key, b.key))
    .map((each) =>
      formatSelector({ matchExpressions: [{ ...each, values: each.values.toSorted() }] }),
    )
    .join();
}
