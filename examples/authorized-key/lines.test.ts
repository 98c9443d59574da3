import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { setLines } from "./lines.js";
import { sampleBlock as block, sampleKey as key, sampleLine as line } from "./samples.js";

const keysOf = (names) => new Map(names.map((name) => [name, key(name)]));
const apply = (text, names, previous) => setLines(Buffer.from(text), keysOf(names), previous);
const edit = (...given) => apply(...given).content.toString();
const start = (name) => `# <<< start ${name} >>>\n`;
const end = (name) => `# <<< end ${name} >>>\n`;

describe("a file of format 1", () => {
  test("as release 0.1.0 wrote it opens whole, and is migrated in place", () => {
    const before = readFileSync(new URL("fixtures/authorized_keys-format-1", import.meta.url));
    const keys = new Map([
      ["alice", key("alice")],
      ["bob.ops", key("bob").replace(" bob@example.com", "")],
      ["zoe", `${key("zoe")} Zoë <z> #1`],
    ]);
    const [alice, bob, zoe] = [...keys].map(([name, text]) => line(name, text));
    const top = `${before.toString().split("\n")[0]}\nfrom="10.0.0.0/8" ${key("owner")}\n\n`;
    const { content, damaged, copied } = setLines(before, keys);
    expect(content.toString()).toBe(`${top}${alice}${bob}${key("backup")}\n${zoe}${key("last")}`);
    expect([...damaged, ...copied]).toEqual([]);
    for (const file of [before, content])
      expect(edit(file, [])).toBe(`${top}${key("backup")}\n${key("last")}`);
  });

  test.for([
    ["replaces in place", `1\n${block("a", "old")}2\n`, ["a"], `1\n${line("a")}2\n`],
    ["drops a second copy", `${block("a")}1\n${block("a")}`, ["a"], `${line("a")}1\n`],
    ["drops a line added to a block", block("a", `${key("a")}\nextra`), ["a"], line("a")],
    ["mends a lost end", `${start("a")}${key("a")}\nmine\n`, ["a"], `${line("a")}mine\n`],
    ["mends a lost start", `mine\n${key("a")}\n${end("a")}`, ["a"], `mine\n${line("a")}`],
    [
      "revokes between a start and a mangled end",
      block("a").replace(/>\n$/, "\nmine\n"),
      [],
      "mine\n",
    ],
    [
      "revokes between a mangled start and an end",
      `mine\n${block("a").replace("# <", "#")}`,
      [],
      "mine\n",
    ],
    [
      "finds a key that a sort moved from its markers",
      `${end("a")}${start("a")}mine\n${key("a")}\n`,
      ["a"],
      `${line("a")}mine\n`,
    ],
    [
      "takes no copy for a stray marker of a whole block",
      `${start("a")}1\n${key("a")}\n${block("a")}`,
      ["a"],
      `${line("a")}1\n${key("a")}\n`,
    ],
  ])("%s", ([, before, names, after]) => {
    expect(edit(before, names)).toBe(after);
  });

  test.for([
    ["no end", `${start("a")}mine\n`, "mine\n"],
    ["no start", `mine\n${end("a")}`, "mine\n"],
    ["the end first", `${end("a")}mine\n${start("a")}`, "mine\n"],
    ["two names", `${start("a")}mine\n${end("b")}`, "mine\n"],
    ["two starts", `${start("a")}mine\n${block("a")}`, "mine\n"],
    ["a pair around a block", `${start("a")}1\n${block("b")}2\n${end("a")}`, "1\n2\n"],
  ])("keeps the lines beside markers with %s, and reports it", ([, before, after]) => {
    expect(edit(before, [])).toBe(after);
    expect(apply(before, []).damaged).toContain("a");
  });
});

describe.for([
  ["lines", line],
  ["blocks", block],
])("a file of %s", ([, entry]) => {
  test.for([
    ["tells bob from bobby", entry("bob") + entry("bobby"), ["bobby"], line("bobby")],
    ["tells a.b from a-b", entry("a-b") + entry("a.b"), ["a-b"], line("a-b")],
    ["revokes from a CRLF file", `1\n${entry("a")}2\n`.replaceAll("\n", "\r\n"), [], "1\r\n2\r\n"],
    ["revokes behind a byte order mark", `\uFEFF${entry("a")}1\n`, [], "1\n"],
    ["revokes what is indented", entry("a").replace(/^(?=.)/gm, "  "), [], ""],
    ["revokes what ends the file unfinished", `1\n${entry("a").trim()}`, [], "1\n"],
    ["keeps a hand-added copy of a revoked key", `${key("a")}\n${entry("a")}`, [], `${key("a")}\n`],
  ])("%s", ([, before, names, after]) => {
    expect(edit(before, names)).toBe(after);
  });
});

describe("setLines", () => {
  test.for([
    ["appends in order of name", "mine\n", ["b", "a"], `mine\n${line("a")}${line("b")}`],
    ["adds above an unfinished last line", "one\ntwo", ["a"], `one\n${line("a")}two`],
    ["replaces in place", `1\n${line("a", "old")}2\n`, ["a"], `1\n${line("a")}2\n`],
    ["drops a second copy", `${line("a")}1\n${line("a")}`, ["a"], `${line("a")}1\n`],
    ["revokes a line that was given options", `no-pty ${line("a")}`, [], ""],
    ["keeps what was appended to a line", `${line("a").trim()}${key("b")}\n`, [], `${key("b")}\n`],
  ])("%s", ([, before, names, after]) => {
    expect(edit(before, names)).toBe(after);
  });

  test.for([
    ["strips comment lines", (text) => text.replace(/^#.*\n/gm, "")],
    ["strips all after a hash", (text) => text.replace(/#.*/g, "")],
    [
      "sorts",
      (text) =>
        text
          .split(/(?<=\n)/)
          .sort()
          .join(""),
    ],
    ["cuts off each key's comment", (text) => text.replace(/^(ssh-\S+ \S+).*/gm, "$1")],
  ])("after a tool that %s, a key is there once, and can be revoked", ([, tool]) => {
    const first = apply("# mine\n", ["a", "b"]);
    const changed = tool(first.content.toString());
    expect(
      edit(changed, ["a", "b"], first)
        .match(/^ssh-.*\n/gm)
        .sort(),
    ).toEqual([line("a"), line("b")].sort());
    expect(edit(changed, [], first)).not.toContain("ssh-");
  });

  test.for([
    ["lost an arrow", (text) => text.replace(">>>", ">>")],
    ["lost its first arrows", (text) => text.replace("<<< ", "")],
    ["was cut in the name", (text) => text.replace("ce >>>", "")],
    ["was cut before the name", (text) => text.replace(" alice >>>", "")],
    ["has tabs", (text) => text.replaceAll(" ", "\t")],
    ["lost its spaces, under CRLF", (text) => text.replace("<<< ", "<<<").replace(" >>>", ">>>\r")],
  ])("a line whose mark %s while nothing ran is still managed", ([, damage]) => {
    const note = `# ${key("owner")} is not marked <<< authorized-key\n`;
    const before = note + damage(line("alice"));
    expect([edit(before, ["alice"]), edit(before, [])]).toEqual([note + line("alice"), note]);
  });

  test("never takes over a copy that was there before, and reports it until the key is revoked", () => {
    const mine = `${key("a")}\n`;
    const first = apply(mine, ["a"]);
    const revoked = apply(mine, [], first);
    expect(revoked.content.toString()).toBe(mine);
    const copied = [first, revoked, apply(mine, [], revoked)].map((each) => [...each.copied]);
    expect(copied).toEqual([["a"], ["a"], []]);
  });

  const NAMES = ["bob", "bobby", "a.b", "a-b"];
  const names = fc.subarray(NAMES);
  const settings = { seed: 1, numRuns: 500 };

  test("any bytes come back after any series of changes", () => {
    const byte = fc.oneof(fc.constantFrom(10, 13), fc.nat(255));
    const property = fc.property(
      fc.array(byte, { maxLength: 60 }),
      fc.array(names),
      (bytes, steps) => {
        const original = Buffer.from(bytes);
        let content = original;
        for (const step of [...steps, []]) {
          content = setLines(content, keysOf(step)).content;
          const lines = content.toString("latin1").split("\n");
          expect(NAMES.filter((name) => lines.includes(line(name).trim()))).toEqual(step);
        }
        expect(content).toEqual(original);
      },
    );
    fc.assert(property, settings);
  });

  test("losing any markers never costs an unmanaged line, and one pass mends all", () => {
    const losses = fc.array(fc.boolean(), { minLength: 20, maxLength: 20 });
    const property = fc.property(losses, names, (lost, wanted) => {
      const lines = NAMES.flatMap((name) => `mine ${name}\n${block(name)}`.split(/(?<=\n)/));
      const damaged = lines.filter((text, index) => !(text.startsWith("#") && lost[index]));
      const mended = edit(damaged.join(""), wanted);
      expect(edit(mended, wanted)).toBe(mended);
      for (const name of wanted) expect(mended).toContain(line(name));
      expect(edit(mended, []).match(/^mine .*/gm)).toEqual(NAMES.map((name) => `mine ${name}`));
    });
    fc.assert(property, settings);
  });
});
