import {
  dns1035Label,
  dnsLabel,
  dnsSubdomain,
  labelValue,
  qualifiedName,
} from "../../../meta/names.js";
import { getField } from "../../../util/json.js";
import { formats } from "../../formats.js";
import { listOf, Opaque, Optional } from "../values.js";
import { forEach, type Functions } from "./table.js";
import { describeBadUrl } from "./urls.js";

const F = "kubernetes.NamedFormat";

const checkedBy = (format: string, fault: string) => (text: string) =>
  formats[format]!(text) ? [] : [fault];

const CHECKS: Readonly<Record<string, (text: string) => string[]>> = {
  dns1123Label: dnsLabel,
  dns1123Subdomain: dnsSubdomain,
  dns1035Label,
  dns1123LabelPrefix: (text) => dnsLabel(text, true),
  dns1123SubdomainPrefix: (text) => dnsSubdomain(text, true),
  dns1035LabelPrefix: (text) => dns1035Label(text, true),
  qualifiedName,
  labelValue,
  uri: (text) => checkedBy("uri", describeBadUrl(text))(text),
  uuid: checkedBy("uuid", "does not match the UUID format"),
  byte: checkedBy("byte", "invalid base64"),
  date: checkedBy("date", "invalid date"),
  datetime: checkedBy("datetime", "invalid datetime"),
};

/** Kubernetes' named formats. */
export const formatFunctions: Functions = {
  ...forEach(Object.keys(CHECKS).join(" "), (name) => ({
    [`format.${name}(): ${F}`]: () => new Opaque(F, name),
  })),
  [`format.named(string): optional_type(${F})`]: (name: string) =>
    new Optional(getField(CHECKS, name) && new Opaque(F, name)),
  [`${F}.validate(string): optional_type(list(string))`]: (
    format: Opaque<string>,
    text: string,
  ) => {
    const faults = CHECKS[format.content]!(text);
    return new Optional(faults.length > 0 ? listOf(faults) : undefined);
  },
};
