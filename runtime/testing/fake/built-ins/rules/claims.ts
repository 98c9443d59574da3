import { dnsSubdomain } from "../../../../meta/names.js";
import { Quantity } from "../../../../meta/quantity.js";
import { withValueAt } from "../../../../schema/json.js";
import {
  immutable,
  labelSelector,
  named,
  positiveQuantity,
  required,
  requiredBecause,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import {
  type Check,
  check,
  rulesOf,
  type TypeRules,
  unchecked,
} from "../../../../schema/rules/rules.js";
import { deepEqual } from "../../../../util/json.js";
import { alwaysOneOf, meansTheSame, without } from "./pods/common.js";

/** How claims named their class before there was a field for it. It still comes first. */
export const CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class";

const accessMode = alwaysOneOf(
  "ReadOnlyMany",
  "ReadWriteMany",
  "ReadWriteOnce",
  "ReadWriteOncePod",
);

/** The `accessModes` of a claim or a volume, whose faults the server reports at the list. */
export const accessModes: Check = (list) => {
  const modes = list.items.map(({ text }) => text);
  for (const mode of modes) accessMode(list.holding(mode));
  if (
    modes.includes("ReadWriteOncePod") &&
    modes.some((mode) => /^Read(Only|Write)(Many|Once)$/.test(mode))
  )
    list.forbidden("may not use ReadWriteOncePod with other access modes");
};

function checkSource(source: Field): void {
  const { text: group } = source.at("apiGroup");
  const { text: kind } = source.at("kind");
  if (!source.isSet) return;
  required(source.at("name"));
  required(source.at("kind"));
  if (group) named(dnsSubdomain)(source.at("apiGroup"));
  else if (kind !== "PersistentVolumeClaim")
    source.invalid("must be 'PersistentVolumeClaim' when referencing the default apiGroup", kind);
}

function checkSourcesAgree(spec: Field): void {
  const [source, reference] = [spec.at("dataSource"), spec.at("dataSourceRef")];
  if (!source.isSet || !reference.isSet || deepEqual(source.value, reference.value)) return;
  if (reference.at("namespace").isSet)
    spec.invalid(
      "may not be specified when dataSourceRef.namespace is specified",
      "spec.dataSource",
    );
  else spec.invalid("must match dataSourceRef", "spec.dataSource");
}

const SIZE = ["resources", "requests", "storage"];

function checkUpdate(claim: Field): void {
  const [spec, status] = [claim.at("spec"), claim.at("status")];
  const [size, ownClass] = [spec.at(...SIZE), spec.at("storageClassName")];
  const annotation = claim.at("metadata", "annotations", CLASS_ANNOTATION);
  const isBound = status.at("phase").text === "Bound";
  // A claim can be given a class once, or have the one in its annotation moved to the field.
  const getsClass =
    ownClass.old === undefined && [undefined, ownClass.value].includes(annotation.old);
  const free = [
    ...(spec.at("volumeName").old === undefined ? ["volumeName"] : []),
    ...(getsClass ? ["storageClassName"] : []),
    ...(isBound ? ["volumeAttributesClassName"] : []),
  ];
  const fixed = (value: unknown): unknown =>
    without(isBound && size.isSet ? withValueAt(value, SIZE, "0") : value, ...free);
  if (!meansTheSame(fixed(spec.value), fixed(spec.old)))
    spec.forbidden(
      "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
    );
  const isMoved = getsClass && ownClass.isSet && annotation.old !== undefined && !annotation.isSet;
  if (!isMoved) immutable(annotation);
  immutableAtRoot(spec.at("volumeMode"), "volumeMode");

  const wanted = Quantity.parse(size.text || 0);
  const capacity = status.at("capacity", "storage").text || 0;
  if (wanted.compare(String(size.old ?? 0)) < 0 && wanted.compare(capacity) <= 0)
    size.forbidden("field can not be less than status.capacity");
  const attributes = spec.at("volumeAttributesClassName");
  if (attributes.old && !attributes.isSet && status.at("currentVolumeAttributesClassName").isSet)
    attributes.forbidden(
      "update to nil is forbidden when status.currentVolumeAttributesClassName is not nil",
    );
}

const spec: TypeRules = {
  $: checkSourcesAgree,
  accessModes: [unchecked, requiredBecause("at least 1 access mode is required"), accessModes],
  dataSource: checkSource,
  dataSourceRef: checkSource,
  resources: (resources) =>
    check(resources.key("storage").holding(resources.at("requests", "storage").value), [
      required,
      positiveQuantity,
    ]),
  selector: labelSelector,
  storageClassName: named(dnsSubdomain),
  volumeAttributesClassName: named(dnsSubdomain),
};

/** The rules of claims, and of the templates for them in pods and StatefulSets. */
export const claimRules = rulesOf("core.v1", {
  PersistentVolumeClaim: {
    $: (claim) => claim.isUpdate && claim.path === "" && checkUpdate(claim),
  },
  PersistentVolumeClaimSpec: spec,
});

/** A field of a spec is immutable, and the server leaves `spec` out of its path. */
export function immutableAtRoot(field: Field, name: string): void {
  if (field.isChanged) field.root.at(name).holding(field.value).invalid("field is immutable");
}
