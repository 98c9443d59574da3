import { BlockList } from "node:net";
import type { NameRule } from "../../../../meta/names.js";
import { formats, unpadded } from "../../../../schema/formats.js";
import { alwaysNamed } from "../../../../schema/rules/checks.js";
import type { Check } from "../../../../schema/rules/rules.js";

/** The family of an IP address, if the text is one. */
export function familyOf(text: string): "IPv4" | "IPv6" | undefined {
  return formats.ipv6?.(text) ? "IPv6" : formats.ipv4?.(text) ? "IPv4" : undefined;
}

const typeOf = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

/** A test for the valid addresses that are in any of some valid ranges. */
export function within(...ranges: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [address = "", bits] of ranges.map((range) => range.split("/")))
    list.addSubnet(unpadded(address), Number(bits), typeOf(address));
  return (address) => list.check(unpadded(address), typeOf(address));
}

/** The names of IPAddresses. */
export const ipName: NameRule = (name) =>
  familyOf(name) ? [] : ["must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)"];

/** An IP address, which must be there. */
export const ipAddress: Check = alwaysNamed(ipName);

/** Whether text is a range of addresses. */
export const isCidr = (text: string): boolean => formats.cidr?.(text) === true;

/** A range of addresses, which must be there. */
export const cidr: Check = (field) =>
  isCidr(field.text) ||
  field.invalid("must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)", field.text);

const SPECIAL = [
  [within("0.0.0.0/32", "::/128"), "unspecified (%)"],
  [within("127.0.0.0/8", "::1/128"), "in the loopback range (127.0.0.0/8, ::1/128)"],
  [within("169.254.0.0/16", "fe80::/10"), "in the link-local range (169.254.0.0/16, fe80::/10)"],
  [
    within("224.0.0.0/24", "ff02::/16"),
    "in the link-local multicast range (224.0.0.0/24, ff02::/10)",
  ],
] as const;

/** An address that another machine can send to. */
export const reachable: Check = (field) => {
  if (!familyOf(field.text)) return field.invalid("must be a valid IP address");
  for (const [has, what] of SPECIAL)
    if (has(field.text)) field.invalid(`may not be ${what.replace("%", field.text)}`);
};
