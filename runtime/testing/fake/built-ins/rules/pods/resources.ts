import { dnsLabel, dnsSubdomain, qualifiedName } from "../../../../../meta/names.js";
import { Quantity, readQuantity } from "../../../../../meta/quantity.js";
import { isPodLevelResource, peakOf } from "../../../../../schema/pod-resources.js";
import {
  alwaysNamed,
  named,
  nonNegativeQuantity,
  required,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../../schema/rules/rules.js";
import type { Fields } from "../../../../../util/json.js";
import { containersIn } from "./common.js";

const isPages = (name: string): boolean => name.startsWith("hugepages-");
const isNative = (name: string): boolean => !name.includes("/") || name.includes("kubernetes.io/");
/** Whether a resource is one that a device plugin or an operator brings. */
export const isExtended = (name: string): boolean =>
  !isNative(name) &&
  !name.startsWith("requests.") &&
  qualifiedName(`requests.${name}`).length === 0;

/** A request for it may be below the limit. */
export const isShared = (name: string): boolean => isNative(name) && !isPages(name);

/** The name of a resource that a container can ask for. */
export const containerResource: Check = (name) => {
  alwaysNamed(qualifiedName)(name);
  if (name.text.includes("/")) {
    if (!isNative(name.text) && !isExtended(name.text))
      name.invalid("doesn't follow extended resource name standard");
  } else if (!isPodLevelResource(name.text) && name.text !== "ephemeral-storage") {
    if (
      !name.isFaulty &&
      !/^(storage|pods|services|secrets|configmaps|(requests|limits)\..*)$/.test(name.text)
    )
      name.invalid("must be a standard resource type or fully qualified");
    name.invalid("must be a standard resource for containers");
  }
};

const podResource: Check = (name) => {
  alwaysNamed(qualifiedName)(name);
  if (name.isFaulty || isPodLevelResource(name.text)) return;
  if (name.text.includes("/") || /^(ephemeral-)?storage$/.test(name.text))
    name.unsupported(["cpu", "hugepages-", "memory"]);
  else name.invalid("must be a standard resource type or fully qualified");
};

function checkAmounts(list: Field, checkName: Check): void {
  for (const name of list.keys) {
    const amount = list.key(name);
    if (name !== "cpu" && name !== "memory") checkName(amount.holding(name));
    nonNegativeQuantity(amount);
    if (!isExtended(name) && !isPages(name)) continue;
    const unit = isPages(name) ? readQuantity(name.slice("hugepages-".length)) : Quantity.parse(1);
    if (unit && unit.nanos > 0n && Quantity.parse(amount.text).nanos % unit.nanos === 0n) continue;
    amount.invalid(
      isPages(name)
        ? `${amount.text} is not positive integer multiple of ${name}`
        : "must be an integer",
    );
  }
}

/** The limits and requests of a container or of a whole pod. */
function requirements(checkName: Check): Check {
  return (resources) => {
    const [limits, requests] = [resources.at("limits"), resources.at("requests")];
    checkAmounts(limits, checkName);
    checkAmounts(requests, checkName);
    for (const name of requests.keys) {
      const [limit, request] = [limits.key(name).text, requests.key(name).text];
      const order = limit && limit !== request ? Quantity.parse(request).compare(limit) : 0;
      if (isShared(name)) {
        if (order > 0)
          requests.invalid(`must be less than or equal to ${name} limit of ${limit}`, request);
      } else if (!limit) limits.required("Limit must be set for non overcommitable resources");
      else if (order !== 0) requests.invalid(`must be equal to ${name} limit of ${limit}`, request);
    }
    const names = [...limits.keys, ...requests.keys];
    if (names.some(isPages) && !names.includes("cpu") && !names.includes("memory"))
      resources.forbidden("HugePages require cpu or memory");
  };
}

/** A container's `resources`. */
export const containerResources: Check = (resources) => {
  requirements(containerResource)(resources);
  const seen = new Set<string>();
  for (const claim of resources.at("claims").items) {
    const [name, request] = [claim.at("name").text, claim.at("request").text];
    const key = request ? `${name}/${request}` : name;
    const known = resources.parent.parent.parent
      .at("resourceClaims")
      .items.map((each) => each.at("name").text);
    if (!name) claim.required();
    else if (seen.has(name) || seen.has(key)) claim.duplicate(seen.has(name) ? name : key);
    else if (!request && [...seen].some((each) => each.startsWith(`${name}/`)))
      claim.duplicate(name);
    if (name && !seen.has(name)) named(dnsLabel)(claim.at("request"));
    if (name && !known.includes(name)) claim.holding(name).notFound();
    seen.add(key);
  }
};

/** A pod's `overhead`. */
export const overhead: Check = (list) =>
  list.isSet && requirements(containerResource)(list.holding({ limits: list.value }));

/** The `resources` of a whole pod, which cover those of its containers. */
export const podResources: Check = (resources) => {
  if (!resources.isSet) return;
  const spec = resources.parent;
  if (spec.at("os", "name").text === "windows")
    return resources.forbidden("may not be set for a windows pod");
  if (resources.at("claims").isSet)
    resources.at("claims").forbidden("claims may not be set for Resources at pod-level");
  requirements(podResource)(resources);
  for (const side of ["requests", "limits"] as const) {
    for (const [name, peak] of peakOf(spec.value as Fields, side)) {
      const own = resources.at(side).key(name);
      if (own.isSet && peak.compare(own.text) > 0 && (side === "requests" || isPages(name)))
        own.invalid(`must be greater than or equal to aggregate container ${side} of ${peak}`);
    }
  }
  containersIn(spec, ["containers"]).forEach((container, i) => {
    const limits = container.at("resources", "limits");
    for (const name of limits.keys) {
      const [own, most] = [limits.key(name).text, resources.at("limits").key(name).text];
      if (most && Quantity.parse(own).compare(most) > 0)
        resources
          .at("containers", i)
          .key(name)
          .at("limits")
          .holding(own)
          .invalid(`must be less than or equal to pod limits of ${most}`);
    }
  });
};

/** The rules of a pod's claims on devices. */
export const resourceRules = rulesOf("core.v1", {
  PodResourceClaim: {
    name: [required, named(dnsLabel)],
    resourceClaimName: (name) => name.value !== undefined && alwaysNamed(dnsSubdomain)(name),
    resourceClaimTemplateName: (name) =>
      name.value !== undefined && alwaysNamed(dnsSubdomain)(name),
    $(claim) {
      const sources = "`resourceClaimName` or `resourceClaimTemplateName`";
      if (claim.keys.length > 2) claim.invalid(`at most one of ${sources} may be specified`);
      if (claim.keys.length < 2)
        claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`");
    },
  },
});
