import type { Strategy } from "../../../apiserver/kinds/strategy.js";
import type { UnknownObject } from "../../../meta/object.js";
import { timestamp } from "../../../meta/time.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import type { Fields } from "../../../util/json.js";

/** A claim whose `dataSource` and `dataSourceRef` mirror each other, less what the server ignores in them. */
function withMirroredSource(claim: UnknownObject, old: UnknownObject | undefined): UnknownObject {
  const {
    dataSource: source,
    dataSourceRef: given,
    ...spec
  } = claim.spec as Record<string, Fields>;
  const reference =
    given?.namespace && !valueAt(old, ["spec", "dataSourceRef"]) ? undefined : given;
  const type = `${source?.apiGroup ?? ""} ${source?.kind}`;
  const isKnown = [" PersistentVolumeClaim", "snapshot.storage.k8s.io VolumeSnapshot"].includes(
    type,
  );
  const counts = isKnown || reference || valueAt(old, ["spec", "dataSource"]);
  const dataSource = (counts ? source : undefined) ?? reference;
  return {
    ...claim,
    spec: { ...spec, ...(dataSource && { dataSource, dataSourceRef: reference ?? dataSource }) },
  };
}

/** What is particular to PersistentVolumeClaims. */
export const claims: Strategy = { returnsDeleted: true, prepare: withMirroredSource };

/** What is particular to PersistentVolumes. */
export const volumes: Strategy = {
  returnsDeleted: true,
  prepare: (volume, old) =>
    old ? volume : withValueAt(volume, ["status", "lastPhaseTransitionTime"], timestamp()),
};
