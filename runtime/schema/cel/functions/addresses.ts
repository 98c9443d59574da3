import { isIPv4, isIPv6 } from "node:net";
import { Opaque } from "../values.js";
import { type Functions, succeeds } from "./table.js";

interface Address {
  readonly width: 32 | 128;
  readonly bits: bigint;
}

interface Network extends Address {
  readonly prefix: number;
}

type Ip = Opaque<Address>;
type Cidr = Opaque<Network>;

const canonicalV6 = (text: string): string => new URL(`http://[${text}]`).hostname.slice(1, -1);

function readAddress(text: string): Address {
  if (isIPv4(text))
    return {
      width: 32,
      bits: text.split(".").reduce((bits, part) => (bits << 8n) + BigInt(part), 0n),
    };
  const quoted = JSON.stringify(text);
  if (!isIPv6(text))
    throw new Error(
      `IP Address ${quoted} parse error during conversion from string: ParseAddr(${quoted}): unable to parse IP`,
    );
  if (text.includes("%")) throw new Error(`IP address ${quoted} with zone value is not allowed`);
  const [head = "", tail = ""] = canonicalV6(text)
    .split("::")
    .map((groups) => groups.replace(/(\w+):?/g, (_, group: string) => group.padStart(4, "0")));
  const bits = BigInt(`0x${head}${tail.padStart(32 - head.length, "0")}`);
  if (bits >> 32n === 0xffffn) throw new Error(`IPv4-mapped IPv6 address ${quoted} is not allowed`);
  return { width: 128, bits };
}

function readNetwork(text: string): Network {
  const [, host = "", prefix] = /^([^/]*)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  const address = prefix === undefined ? undefined : readAddress(host);
  if (address && Number(prefix) <= address.width) return { ...address, prefix: Number(prefix) };
  const lead = "network address parse error during conversion from string: ".repeat(2);
  const fault = text.includes("/") ? "bad prefix length" : "no '/'";
  throw new Error(`${lead}netip.ParsePrefix(${JSON.stringify(text)}): ${fault}`);
}

function showAddress({ width, bits }: Address): string {
  const hex = bits.toString(16).padStart(width / 4, "0");
  return width === 32
    ? Buffer.from(hex, "hex").join(".")
    : canonicalV6(hex.replace(/.{4}(?!$)/g, "$&:"));
}

/** An address without what follows a prefix. */
function mask({ width, bits }: Address, prefix: number): bigint {
  return (bits >> BigInt(width - prefix)) << BigInt(width - prefix);
}

function contains(network: Network, inner: Address & { prefix?: number }): boolean {
  const { width, prefix } = network;
  const isNarrower = inner.width === width && (inner.prefix ?? width) >= prefix;
  return isNarrower && mask(inner, prefix) === mask(network, prefix);
}

const within = (networks: string) => (ip: Ip) =>
  networks.split(" ").some((network) => contains(readNetwork(network), ip.content));

const UNSPECIFIED = "0.0.0.0/32 ::/128";
const LOOPBACK = "127.0.0.0/8 ::1/128";
const LINK_LOCAL = "169.254.0.0/16 fe80::/10";
const MULTICAST = "224.0.0.0/4 ff00::/8";
const isSpecial = within(
  `${UNSPECIFIED} ${LOOPBACK} ${LINK_LOCAL} ${MULTICAST} 255.255.255.255/32`,
);

function show({ content }: Ip | Cidr): string {
  return showAddress(content) + ("prefix" in content ? `/${content.prefix}` : "");
}

/** Kubernetes' functions on IP addresses and networks. */
export const addressFunctions: Functions = {
  "ip(string): net.IP": (text: string) => new Opaque("net.IP", readAddress(text)),
  "isIP(string): bool": (text: string) => succeeds(() => readAddress(text)),
  "ip.isCanonical(string): bool": (text: string) => showAddress(readAddress(text)) === text,
  "string(net.IP): string": show,
  "net.IP.family(): int": ({ content }: Ip) => (content.width === 32 ? 4n : 6n),
  "net.IP.isUnspecified(): bool": within(UNSPECIFIED),
  "net.IP.isLoopback(): bool": within(LOOPBACK),
  "net.IP.isLinkLocalUnicast(): bool": within(LINK_LOCAL),
  "net.IP.isLinkLocalMulticast(): bool": (ip: Ip) =>
    within("224.0.0.0/24")(ip) || ((ip.content.bits >> 112n) & 0xff0fn) === 0xff02n,
  "net.IP.isGlobalUnicast(): bool": (ip: Ip) => !isSpecial(ip),

  "cidr(string): net.CIDR": (text: string) => new Opaque("net.CIDR", readNetwork(text)),
  "isCIDR(string): bool": (text: string) => succeeds(() => readNetwork(text)),
  "string(net.CIDR): string": show,
  "net.CIDR.containsIP(net.IP): bool": (cidr: Cidr, ip: Ip) => contains(cidr.content, ip.content),
  "net.CIDR.containsIP(string): bool": (cidr: Cidr, ip: string) =>
    contains(cidr.content, readAddress(ip)),
  "net.CIDR.containsCIDR(net.CIDR): bool": (a: Cidr, b: Cidr) => contains(a.content, b.content),
  "net.CIDR.containsCIDR(string): bool": (a: Cidr, b: string) =>
    contains(a.content, readNetwork(b)),
  "net.CIDR.ip(): net.IP": ({ content: { width, bits } }: Cidr) =>
    new Opaque("net.IP", { width, bits }),
  "net.CIDR.prefixLength(): int": ({ content }: Cidr) => BigInt(content.prefix),
  "net.CIDR.masked(): net.CIDR": ({ content }: Cidr) =>
    new Opaque("net.CIDR", { ...content, bits: mask(content, content.prefix) }),
};
