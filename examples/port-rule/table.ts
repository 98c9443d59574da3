import { isDeepStrictEqual } from "node:util";
import { canonical, parseNetwork, WIDTH } from "./network.js";
import type { Nft } from "./nft.js";
import { type Opening, type PortRange, widest } from "./rules.js";

const TABLE = { family: "inet", name: "port_rule" };
const IN_TABLE = { family: TABLE.family, table: TABLE.name };
/** After IPVS (99), which takes Services' packets from the same hook. */
const PRIORITY = 110;
/** Openings that lapse have sets of their own, so that none stands in for one that does not. */
const SETS = [
  { name: "open4", family: 4, lapses: false },
  { name: "open6", family: 6, lapses: false },
  { name: "brief4", family: 4, lapses: true },
  { name: "brief6", family: 6, lapses: true },
] as const;

interface Pair {
  concat: [source: string | { prefix: { addr: string; len: number } }, port: number];
}
type Element = Pair | { elem: { val: Pair; timeout: number; comment: string } };

/** The table's content, in the JSON of libnftables-json(5), spelled as nft lists it. */
export function describeTable([first, last]: PortRange, openings: readonly Opening[]): object[] {
  const match = (left: object, op: string, right: unknown) => ({ match: { op, left, right } });
  const field = (protocol: string, name: string) => ({ payload: { protocol, field: name } });
  const rule = (...expr: object[]) => ({ rule: { ...IN_TABLE, chain: "input", expr } });
  const [port, tcpFlags] = [field("tcp", "dport"), field("tcp", "flags")];
  const accept = { accept: null };

  const sets = SETS.map(({ name, family, lapses }) => {
    const own = openings.filter((it) => it.from.family === family && lapses === isFinite(it.until));
    const elem = widest(own).map(toElement);
    const type = [`ipv${family}_addr`, "inet_service"];
    const flags = lapses ? ["interval", "timeout"] : ["interval"];
    return { set: { ...IN_TABLE, name, type, flags, ...(elem.length > 0 && { elem }) } };
  });
  const hook = { type: "filter", hook: "input", prio: PRIORITY, policy: "accept" };
  return [
    { table: TABLE },
    { chain: { ...IN_TABLE, name: "input", ...hook } },
    ...sets,
    // Every packet of a connection but its first, so also the replies to the node's own.
    rule(match(tcpFlags, "in", "ack"), accept),
    rule(match({ meta: { key: "iifname" } }, "==", "lo"), accept),
    ...SETS.map(({ name, family }) => {
      const source = field(family === 4 ? "ip" : "ip6", "saddr");
      return rule(match({ concat: [source, port] }, "==", `@${name}`), accept);
    }),
    rule(
      match(port, "==", first === last ? first : { range: [first, last] }),
      match(tcpFlags, "in", "syn"),
      { reject: { type: "tcp reset" } },
    ),
  ];
}

function toElement({ port, from: { family, address: addr, prefix }, until }: Opening): Element {
  const len = prefix.length;
  const val: Pair = { concat: [len === WIDTH[family] ? addr : { prefix: { addr, len } }, port] };
  if (until === Infinity) return val;
  // The kernel counts the seconds down, also with no controller running. To it, 0 means for ever.
  const timeout = Math.max(1, Math.ceil((until - Date.now()) / 1000));
  return { elem: { val, timeout, comment: new Date(until).toISOString() } };
}

function toOpening(element: Element): Opening {
  const until = "elem" in element ? Date.parse(element.elem.comment) : Infinity;
  const [source, port] = ("elem" in element ? element.elem.val : element).concat;
  const text = typeof source === "string" ? source : `${source.prefix.addr}/${source.prefix.len}`;
  return { port, from: parseNetwork(text), until };
}

/** What the kernel's table holds open. One that is missing or unreadable holds nothing open. */
export async function readOpenings(nft: Nft): Promise<Opening[]> {
  try {
    const { nftables } = JSON.parse(await nft.list(TABLE)) as {
      nftables: { set?: { name: string; elem?: Element[] } }[];
    };
    return nftables
      .flatMap(({ set }) => (SETS.some(({ name }) => name === set?.name) && set?.elem) || [])
      .map(toOpening)
      .filter(({ port, until }) => Number.isInteger(port) && Date.now() < until);
  } catch {
    return [];
  }
}

/** Makes the kernel's table equal to `wanted`, and says whether that took a write. */
export async function ensureTable(nft: Nft, wanted: object[]): Promise<boolean> {
  const expected = comparable(JSON.stringify({ nftables: wanted }));
  const isRight = async (): Promise<boolean> =>
    isDeepStrictEqual(comparable(await nft.list(TABLE)), expected);
  // A table that is missing or unreadable is wrong. If nft itself is at fault, the write says so.
  if (await isRight().catch(() => false)) return false;
  // The first add lets the delete succeed when there is no table.
  const clear = [{ add: { table: TABLE } }, { delete: { table: TABLE } }];
  await nft.commit([...clear, ...wanted.map((add) => ({ add }))]);
  if (!(await isRight())) throw new Error("nft lists another table than the one just written");
  return true;
}

/** A listing without what varies between equal tables: handles, countdowns, spelling, and all order but the rules'. */
function comparable(json: string): unknown {
  const sorted = (items: unknown[]): string[] => items.map((item) => JSON.stringify(item)).sort();
  const { nftables } = JSON.parse(json, (key, value: unknown) => {
    if (key === "handle" || key === "timeout" || key === "expires") return undefined;
    if (key === "elem" && Array.isArray(value)) return sorted(value);
    return typeof value === "string" ? canonical(value) : value;
  }) as { nftables: object[] };
  const entries = nftables.filter((entry) => !("metainfo" in entry));
  return {
    rules: entries.filter((entry) => "rule" in entry),
    others: new Set(entries.filter((entry) => !("rule" in entry))),
  };
}
