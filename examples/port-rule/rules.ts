import type { Cached } from "kubeloom";
import type { PortRule } from "../../generated/examples/firewalld.fedoraproject.org/v1/index.js";
import { type Network, parseNetwork } from "./network.js";

/** The first and last of some TCP ports. */
export type PortRange = readonly [first: number, last: number];

/** Lets a network connect to a port. */
export interface Opening {
  readonly port: number;
  readonly from: Network;
  /** When it lapses, in milliseconds since 1970, or Infinity. */
  readonly until: number;
}

/** What a PortRule asks for, or why it is refused. */
export interface Verdict {
  readonly openings: readonly Opening[];
  readonly fault?: string;
}

const TEMPORARY_MS = 60 * 60_000;
const EVERYONE = ["0.0.0.0/0", "::/0"].map(parseNetwork);
const RESERVED: readonly [PortRange, string][] = [
  [[0, 1023], "SSH and other system services"],
  [[2379, 2381], "etcd"],
  [[6443, 6443], "the apiserver"],
  [[8443, 8443], "the apiserver"],
  [[10248, 10259], "the kubelet and the control plane"],
  [[16443, 16443], "the apiserver"],
  [[30000, 32767], "NodePorts"],
];

/** Reads the ports to guard, as `FIRST-LAST` or one number. It refuses those that a node needs. */
export function parseGuarded(text: string): PortRange {
  const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  const [first, last] = [Number(from), Number(to)];
  if (!(first <= last && last <= 65535))
    throw new Error("--ports must be a port or a range of them, such as 20000-20999");
  for (const [[low, high], user] of RESERVED) {
    if (first <= high && low <= last)
      throw new Error(`--ports includes ${Math.max(first, low)}, which is kept for ${user}`);
  }
  return [first, last];
}

/** Checks a PortRule. All that it can do is open a guarded port. */
export function judge({ metadata, spec }: Cached<PortRule>, [first, last]: PortRange): Verdict {
  const refuse = (fault: string): Verdict => ({ openings: [], fault });
  const { port, host, isPermanent = true } = spec ?? {};
  // Somebody's finalizer must not keep a port open.
  if (metadata.deletionTimestamp) return { openings: [] };
  if (port === undefined || !Number.isInteger(port) || port < first || port > last)
    return refuse(`spec.port must be one of the guarded ports, ${first} to ${last}`);
  let sources: Network[];
  try {
    sources = host === undefined ? EVERYONE : [parseNetwork(host)];
  } catch (error) {
    return refuse(`spec.host ${(error as Error).message}`);
  }
  const until = isPermanent ? Infinity : Date.parse(metadata.creationTimestamp) + TEMPORARY_MS;
  return { openings: Date.now() < until ? sources.map((from) => ({ port, from, until })) : [] };
}

/** Leaves out each opening that another covers, because the kernel refuses a set with overlaps. */
export function widest(openings: readonly Opening[]): Opening[] {
  const byKey = new Map<string, Opening>();
  for (const opening of openings) {
    const key = `${opening.port} ${opening.from.family} ${opening.from.prefix}`;
    if (opening.until > (byKey.get(key)?.until ?? 0)) byKey.set(key, opening);
  }
  // In this order, the networks that one holds come straight after it.
  let cover: string | undefined;
  return [...byKey.keys()].sort().flatMap((key) => {
    if (cover !== undefined && key.startsWith(cover)) return [];
    cover = key;
    return byKey.get(key) ?? [];
  });
}
