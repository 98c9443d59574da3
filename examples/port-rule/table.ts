import { isDeepStrictEqual } from "node:util";
import { canonical, WIDTH } from "./network.js";
import type { Nft } from "./nft.js";
import { type Opening, type PortRange, widest } from "./rules.js";

const TABLE = { family: "inet", name: "port_rule" };
const IN_TABLE = { family: TABLE.family, table: TABLE.name };
/** After IPVS (99), which takes Services' packets from the same hook. */
const PRIORITY = 110;

/** The table's content, in the JSON of libnftables-json(5), spelled as nft lists it. */
export function describeTable([first, last]: PortRange, openings: readonly Opening[]): object[] {
  const match = (left: object, op: string, right: unknown) => ({ match: { op, left, right } });
  const field = (protocol: string, name: string) => ({ payload: { protocol, field: name } });
  const rule = (...expr: object[]) => ({ rule: { ...IN_TABLE, chain: "input", expr } });
  const [port, flags] = [field("tcp", "dport"), field("tcp", "flags")];
  const accept = { accept: null };
  const needed = widest(openings);

  const set = (family: 4 | 6) => {
    const elem = needed
      .filter(({ from }) => from.family === family)
      .map(({ port, from: { address: addr, prefix } }) => {
        const len = prefix.length;
        return { concat: [len === WIDTH[family] ? addr : { prefix: { addr, len } }, port] };
      });
    const type = [`ipv${family}_addr`, "inet_service"];
    const content = elem.length > 0 && { elem };
    return { set: { ...IN_TABLE, name: `open${family}`, type, flags: ["interval"], ...content } };
  };
  const hook = { type: "filter", hook: "input", prio: PRIORITY, policy: "accept" };
  return [
    { table: TABLE },
    { chain: { ...IN_TABLE, name: "input", ...hook } },
    set(4),
    set(6),
    // Every packet of a connection but its first, so also the replies to the node's own.
    rule(match(flags, "in", "ack"), accept),
    rule(match({ meta: { key: "iifname" } }, "==", "lo"), accept),
    rule(match({ concat: [field("ip", "saddr"), port] }, "==", "@open4"), accept),
    rule(match({ concat: [field("ip6", "saddr"), port] }, "==", "@open6"), accept),
    rule(
      match(port, "==", first === last ? first : { range: [first, last] }),
      match(flags, "in", "syn"),
      { reject: { type: "tcp reset" } },
    ),
  ];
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

/** A listing without what varies between equal tables: handles, spelling, and all order but the rules'. */
function comparable(json: string): unknown {
  const sorted = (items: unknown[]): string[] => items.map((item) => JSON.stringify(item)).sort();
  const { nftables } = JSON.parse(json, (key, value: unknown) => {
    if (key === "handle") return undefined;
    if (key === "elem" && Array.isArray(value)) return sorted(value);
    return typeof value === "string" ? canonical(value) : value;
  }) as { nftables: object[] };
  const entries = nftables.filter((entry) => !("metainfo" in entry));
  return {
    rules: entries.filter((entry) => "rule" in entry),
    others: new Set(entries.filter((entry) => !("rule" in entry))),
  };
}
