import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { setBlocks } from "./blocks.js";
import { sampleBlock as block, sampleKey as key } from "./samples.js";

const keysOf = (names) => new Map(names.map((name) => [name, key(name)]));
const edit = (text, names, previous = []) =>
  setBlocks(Buffer.from(text), keysOf(names), keysOf(previous)).content.toString();
const start = (name) => `# <<< start ${name} >>>\n`;
const end = (name) => `# <<< end ${name} >>>\n`;

describe("setBlocks", () => {
  test.for([
    ["appends in order of name", "mine\n", ["b", "a"], `mine\n${block("a")}${block("b")}`],
    ["adds above an unfinished last line", "one\ntwo", ["a"], `one\n${block("a")}two`],
    ["replaces in place", `1\n${block("a", "old")}2\n`, ["a"], `1\n${block("a")}2\n`],
    ["tells bob from bobby", block("bob") + block("bobby"), ["bobby"], block("bobby")],
    ["tells a.b from a-b", block("a-b") + block("a.b"), ["a-b"], block("a-b")],
    ["drops a second copy", `${block("a")}1\n${block("a")}`, ["a"], `${block("a")}1\n`],
    ["drops a line added to a block", block("a", `${key("a")}\nextra`), ["a"], block("a")],
    ["revokes from a CRLF file", `1\n${block("a")}2\n`.replaceAll("\n", "\r\n"), [], "1\r\n2\r\n"],
    ["revokes behind a byte order mark", `\uFEFF${block("a")}1\n`, [], "1\n"],
    ["revokes an indented block", block("a").replace(/^(?=.)/gm, "  "), [], ""],
    ["revokes a block that ends the file unfinished", `1\n${block("a").trim()}`, [], "1\n"],
    ["keeps a hand-added copy of a revoked key", `${key("a")}\n${block("a")}`, [], `${key("a")}\n`],
  ])("%s", ([, before, names, after]) => {
    expect(edit(before, names)).toBe(after);
  });

  test.for([
    ["no end", `${start("a")}mine\n`, [], "mine\n"],
    ["no start", `mine\n${end("a")}`, [], "mine\n"],
    ["the end first", `${end("a")}mine\n${start("a")}`, [], "mine\n"],
    ["two names", `${start("a")}mine\n${end("b")}`, [], "mine\n"],
    ["two starts", `${start("a")}mine\n${block("a")}`, [], "mine\n"],
    ["a pair around a block", `${start("a")}1\n${block("b")}2\n${end("a")}`, [], "1\n2\n"],
    ["no end after a live key", `${start("a")}${key("a")}\nmine\n`, ["a"], `${block("a")}mine\n`],
    ["no start before a live key", `mine\n${key("a")}\n${end("a")}`, ["a"], `mine\n${block("a")}`],
  ])("mends markers with %s", ([, before, names, after]) => {
    expect(edit(before, names)).toBe(after);
    expect(setBlocks(Buffer.from(before), keysOf(names)).damaged).toContain("a");
  });

  test("revokes a key beside a lone marker when it wrote that key itself", () => {
    expect(edit(`${start("a")}${key("a")}\nmine\n`, [], ["a"])).toBe("mine\n");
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
          content = setBlocks(content, keysOf(step)).content;
          const lines = content.toString("latin1").split("\n");
          expect(NAMES.filter((name) => lines.includes(key(name)))).toEqual(step);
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
      const damaged = lines.filter((line, index) => !(line.startsWith("#") && lost[index]));
      const mended = edit(damaged.join(""), wanted);
      expect(edit(mended, wanted)).toBe(mended);
      for (const name of wanted) expect(mended).toContain(block(name));
      expect(edit(mended, []).match(/^mine .*/gm)).toEqual(NAMES.map((name) => `mine ${name}`));
    });
    fc.assert(property, settings);
  });
});
