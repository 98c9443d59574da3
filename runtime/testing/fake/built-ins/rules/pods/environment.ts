import {
  configKey,
  dnsSubdomain,
  type NameRule,
  qualifiedName,
} from "../../../../../meta/names.js";
import { alwaysNamed, named, required, when } from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../../schema/rules/rules.js";
import { present } from "./common.js";

const METADATA = ["metadata.name", "metadata.namespace", "metadata.uid"];
const MAPS = ["metadata.annotations", "metadata.labels"];
const RUNNING =
  "spec.nodeName spec.serviceAccountName status.hostIP status.hostIPs status.podIP status.podIPs".split(
    " ",
  );
const SELECTABLE =
  "spec.restartPolicy spec.schedulerName spec.hostNetwork status.phase status.nominatedNodeName".split(
    " ",
  );

/** A reference to a field of the pod, which is one of `allowed` or an entry of its labels or annotations. */
function podField(allowed: readonly string[]): Check {
  return (reference) => {
    const [path, version] = [reference.at("fieldPath"), reference.at("apiVersion").text];
    const [, map, key = ""] = /^(.+?)\['(.*)'\]$/.exec(path.text) ?? [];
    const label = path.text === "spec.host" ? "spec.nodeName" : path.text;
    const unconverted = (why: string): void => path.invalid(`error converting fieldPath: ${why}`);
    if (!path.isSet) path.required();
    else if (version !== "v1") unconverted(`unsupported pod version: ${version}`);
    else if (map && !MAPS.includes(map))
      unconverted(`field label does not support subscript: ${label}`);
    else if (map)
      alwaysNamed(qualifiedName)(reference.holding(map === MAPS[0] ? key.toLowerCase() : key));
    else if (![METADATA, MAPS, RUNNING, SELECTABLE].flat().includes(label))
      unconverted(`field label not supported: ${label}`);
    else if (!allowed.includes(label)) path.unsupported(allowed);
  };
}

/** A `fieldRef` in a volume. */
export const volumeFieldRef: Check = podField([...MAPS, ...METADATA]);

const RESOURCES = ["limits", "requests"].flatMap((side) =>
  ["cpu", "ephemeral-storage", "memory"].map((name) => `${side}.${name}`),
);
const SIZES = "1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei".split(" ");

/** A `resourceFieldRef`. */
export const resourceFieldRef: Check = (reference) => {
  const [resource, divisor] = [reference.at("resource"), reference.at("divisor")];
  const name = /^(?:limits|requests)\.(cpu$|memory$|ephemeral-storage$|hugepages(?=-))/.exec(
    resource.text,
  )?.[1];
  if (!resource.isSet) resource.required();
  else if (!name) resource.unsupported(RESOURCES);
  if (
    !name ||
    divisor.text === "0" ||
    (name === "cpu" ? ["1m", "1"] : SIZES).includes(divisor.text)
  )
    return;
  const values = name === "cpu" ? "1m and 1" : SIZES.join(", ");
  const what = name === "ephemeral-storage" ? "local ephemeral storage" : name;
  divisor.invalid(
    `only divisor's values ${values} are supported with the ${what} resource`,
    resource.text,
  );
};

const variableName: NameRule = (name) =>
  /^[ -<>-~]+$/.test(name)
    ? []
    : [
        "a valid environment variable name must consist only of printable ASCII characters other than '='",
      ];

const isSet = (field: Field): boolean => field.isSet;
const keyRef = { name: alwaysNamed(dnsSubdomain), key: [required, named(configKey)] };
const wholeRef = { name: [required, named((name) => dnsSubdomain(name, true))] };

/** The rules of a container's environment. */
export const environmentRules = rulesOf("core.v1", {
  EnvVar: { name: [required, named(variableName)] },
  EnvVarSource: {
    fieldRef: when(isSet, podField([...METADATA, ...RUNNING])),
    resourceFieldRef: when(isSet, resourceFieldRef),
    $(source) {
      const { length } = source.keys;
      if (length === 0)
        source.invalid(
          "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
          "",
        );
      else if (source.parent.at("value").isSet)
        source.invalid("may not be specified when `value` is not empty", "");
      else if (length > 1)
        source.invalid("may not have more than one field specified at a time", "");
    },
  },
  ConfigMapKeySelector: keyRef,
  SecretKeySelector: keyRef,
  EnvFromSource: {
    prefix: named(variableName),
    $(source) {
      const { length } = present(source, ["configMapRef", "secretRef"]);
      if (length === 0)
        source.parent.invalid("must specify one of: `configMapRef` or `secretRef`", "");
      if (length > 1)
        source.parent.invalid("may not have more than one field specified at a time", "");
    },
  },
  ConfigMapEnvSource: wholeRef,
  SecretEnvSource: wholeRef,
});
