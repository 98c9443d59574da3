import { dnsLabel, dnsSubdomain } from "../../../../meta/names.js";
import {
  alwaysNamed,
  each,
  immutable,
  maxItems,
  named,
  required,
  unique,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf, type TypeRules } from "../../../../schema/rules/rules.js";
import { driverName } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";
import { templateMetadata } from "./pods/volumes.js";

const request: TypeRules = {
  allocationMode: alwaysOneOf("All", "ExactCount"),
  count: (count) => {
    const { text: mode } = count.parent.at("allocationMode");
    if (mode === "ExactCount" && count.number < 1) count.invalid("must be greater than zero");
    if (mode === "All" && count.isSet)
      count.invalid("must not be specified when allocationMode is 'All'");
  },
  deviceClassName: [required, named(dnsSubdomain)],
};

function checkRequest(entry: Field): void {
  const detail = "exactly one of `exactly` or `firstAvailable` is required";
  const count = ["exactly", "firstAvailable"].filter((name) => entry.at(name).isSet).length;
  if (count === 0) entry.required(detail);
  if (count === 2) entry.invalid(`${detail}, but multiple fields are set`, null);
}

const requestNames: Check = each((name) => {
  const [first, second] = name.text.split("/");
  const named = (list: Field, wanted: unknown): Field | undefined =>
    list.items.find((item) => item.at("name").text === wanted);
  const found = named(name.parent.parent.parent.parent.at("requests"), first);
  if (!found || (second && !named(found.at("firstAvailable"), second)))
    name.invalid(
      "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'",
    );
});

const attribute: Check = (name) =>
  name.isSet && !name.text.includes("/") && name.invalid("must include a domain");

/** The rules of claims on devices and their classes. An expression is not compiled here. */
export const deviceRules = rulesOf("resource.v1", {
  ResourceClaim: { spec: immutable },
  ResourceClaimTemplate: { spec: immutable },
  ResourceClaimTemplateSpec: { metadata: templateMetadata },
  DeviceClaim: { requests: [maxItems(32), unique("name")] },
  DeviceRequest: {
    $: checkRequest,
    firstAvailable: [maxItems(8), unique("name")],
    name: alwaysNamed(dnsLabel),
  },
  ExactDeviceRequest: request,
  DeviceSubRequest: { ...request, name: alwaysNamed(dnsLabel) },
  DeviceSelector: { cel: required },
  CELDeviceSelector: { expression: required },
  DeviceConstraint: {
    distinctAttribute: attribute,
    matchAttribute: [
      attribute,
      (name) => name.parent.at("distinctAttribute").isSet || required(name),
    ],
    requests: requestNames,
  },
  DeviceClaimConfiguration: { opaque: required, requests: requestNames },
  DeviceClassConfiguration: { opaque: required },
  OpaqueDeviceConfiguration: { driver: driverName, parameters: required },
  ResourceSliceSpec: {
    driver: [...driverName, immutable],
    nodeName: [named(dnsSubdomain), immutable],
  },
});
