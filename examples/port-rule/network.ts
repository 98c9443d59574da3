import { isIP, SocketAddress } from "node:net";

/** A block of IP addresses. */
export interface Network {
  readonly family: 4 | 6;
  /** Its first address. */
  readonly address: string;
  /** The binary digits that its addresses begin with. It holds every network whose digits begin so. */
  readonly prefix: string;
}

/** The bits in an address of each family. */
export const WIDTH = { 4: 32, 6: 128 } as const;
const IPV4_MAPPED = "0".repeat(80) + "1".repeat(16);

/** Reads an address or a CIDR block. The error says what is wrong, and does not repeat the text. */
export function parseNetwork(text: string): Network {
  const [, address = "", length] = /^([\da-f.:]{2,45})(?:\/(\d{1,3}))?$/i.exec(text.trim()) ?? [];
  const family = isIP(address);
  if (family !== 4 && family !== 6)
    throw new Error("is not an IP address or a CIDR block, such as 192.0.2.0/24");
  const size = Number(length ?? WIDTH[family]);
  if (size > WIDTH[family]) throw new Error(`has a prefix longer than ${WIDTH[family]} bits`);
  const bits = family === 4 ? ipv4Bits(address) : ipv6Bits(address);
  // 10.1.2.3/8 may mean one machine or sixteen million.
  if (bits.includes("1", size)) throw new Error(`has bits set after its first ${size}`);
  if (size === WIDTH[family] && !bits.includes("1"))
    throw new Error("is the unspecified address, which no client has. For everyone, leave it out");
  if (bits.startsWith(IPV4_MAPPED))
    throw new Error("is an IPv4-mapped address, which no packet has. Write it as IPv4");
  return { family, address: canonical(address), prefix: bits.slice(0, size) };
}

/** The one spelling of an IPv6 address. Any other text comes back as it is. */
export function canonical(text: string): string {
  return isIP(text) === 6 ? new SocketAddress({ address: text, family: "ipv6" }).address : text;
}

function ipv4Bits(address: string): string {
  return binary(address.split("."), 10, 8);
}

function ipv6Bits(address: string): string {
  // A URL spells a dotted ending in hexadecimal.
  const groups = new URL(`http://[${address}]`).hostname.slice(1, -1);
  const [head = "", tail = ""] = groups
    .split("::")
    .map((half) => binary(half.split(":").filter(Boolean), 16, 16));
  return head.padEnd(WIDTH[6] - tail.length, "0") + tail;
}

function binary(numbers: string[], radix: number, width: number): string {
  return numbers.map((text) => parseInt(text, radix).toString(2).padStart(width, "0")).join("");
}
