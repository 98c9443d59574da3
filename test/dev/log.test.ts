import fc from "fast-check";
import { expect, test } from "vitest";
import { Log } from "../../generator/dev/log.js";

function printed(use: (log: Log) => void, isTTY = false): string {
  let text = "";
  use(
    new Log("/home/shop", {
      isTTY,
      hasColors: () => true,
      write: (part) => (text += part),
    } as never),
  );
  return text;
}

const relayed = (record: object): string =>
  printed((log) => log.relay(JSON.stringify(record))).slice(9);
const reconcile = {
  controller: "order",
  controllerKind: "Order",
  key: "a/b",
  name: "b",
  reconcileID: "1",
};

test.for([
  [
    { level: "debug", msg: "Reconciled", ...reconcile, writes: [], durationMs: 3, note: "a b" },
    'debug Order a/b: Reconciled durationMs=3 note="a b"',
  ],
  [{ level: 50, pid: 1, msg: "From pino", name: "b" }, "error From pino name=b"],
  [
    {
      level: "error",
      msg: "Failed",
      err: {
        message: "Cannot pay",
        stack: "at x (/home/shop/node_modules/a/b.js:1:1)",
        cause: { message: "no\n  money", stack: "at pay (file:///home/shop/src/pay.ts:4:2)" },
      },
    },
    "error Failed: Cannot pay: no money (at src/pay.ts:4:2)",
  ],
  [
    {
      level: "warn",
      msg: 'is forbidden: User "system:serviceaccount:a:b" cannot get resource "pods"',
    },
    expect.stringMatching(/To get pods, declare that with \.allow\(\)/),
  ],
])("prints the record %j as one line", ([record, line]) => {
  expect(relayed(record).trimEnd()).toEqual(line);
});

test("keeps other output, without the frames of Node and of packages", () => {
  const lines = [
    "{not json",
    "    at f (/home/shop/src/a.ts:1:1)",
    "    at g (node:internal/x:1:1)",
  ];
  const text = printed((log) => lines.forEach(log.relay));
  expect(text.trim().split(/\s*\n\s*/)).toEqual(["{not json", "at f (src/a.ts:1:1)"]);
});

test("uses colour only on a terminal", () => {
  const colours = [true, false].map((isTTY) => printed((log) => log.say("dev", "Hi"), isTTY));
  expect(colours.map((text) => text.includes("\u001b["))).toEqual([true, false]);
});

test("any record is one line that cannot steer a terminal", () => {
  const text = fc.string({
    unit: fc.constantFrom("a", "\n", "\r", "\u001b[2J", "\u009b", "\u0007"),
  });
  const value = fc.oneof(text, fc.jsonValue());
  const record = fc.record({
    msg: text,
    level: value,
    err: value,
    key: value,
    controllerKind: value,
  });
  fc.assert(
    fc.property(record, (each) => void expect(relayed(each)).toMatch(/^(\P{Cc}|\t)*\n$/u)),
    { seed: 1 },
  );
});
