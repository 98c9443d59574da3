import fc from "fast-check";
import { parseDuration, Quantity } from "kubeloom";
import { AutoscalingV2Client } from "kubeloom/kubernetes/autoscaling/v2";
import { describe, expect, test } from "vitest";
import { readQuantity } from "../../runtime/meta/quantity.js";
import { describeWithPlane } from "../support/control-plane.js";

const { parse } = Quantity;
const digits = (maxLength) =>
  fc.string({ unit: fc.constantFrom(..."00000123456789"), minLength: 1, maxLength, size: "max" });
const spelling = fc
  .tuple(
    fc.constantFrom("", "", "", "-", "+"),
    fc.oneof(
      digits(4),
      digits(21),
      fc.nat(4096).map((n) => n * 128),
    ),
    fc.oneof(
      fc.constant(""),
      fc.constantFrom("", ".", ".5", ".500", ".125", ".953125"),
      digits(12).map((each) => `.${each}`),
    ),
    fc.oneof(
      fc.constantFrom("", ..."numkMGTPE"),
      fc.constantFrom("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"),
      fc.tuple(fc.constantFrom("e", "E", "e-", "e+", "e0"), fc.nat(24)).map((e) => e.join("")),
    ),
  )
  .map((parts) => parts.join(""));

describe("Quantity", () => {
  test.for([
    [parse("1.5Gi").plus("512Mi"), "2Gi"],
    [parse(0.1).plus(0.2), "300m"],
    [parse(0).plus("1Gi"), "1Gi"],
    [parse("1Gi").minus("1G"), "73741824"],
    [parse("100m").minus(1), "-900m"],
    [parse("9007199254740993").plus(1n), "9007199254740994"],
    [parse("1Gi").times(0.75), "768Mi"],
    [parse("1Gi").times(0.8).roundUp("1Mi"), "820Mi"],
    [parse("1n").times(1e-7), "1n"],
    [parse("-1500m").roundUp(), "-2"],
    [parse("7Ei").times(1024), "7168Ei"],
    [parse("1000E"), "1e21"],
    [parse(1e21), "1e+21"],
  ])("row %# gives $1", ([result, text]) => {
    expect(JSON.stringify({ result })).toBe(`{"result":"${text}"}`);
  });

  test("compares amounts, not text", () => {
    expect([parse("1Gi").compare("1G"), parse("900m").compare(1)]).toEqual([1, -1]);
    expect(parse("1024Mi").equals("1Gi")).toBe(true);
    expect(parse("9") < parse("10")).toBe(true);
    expect(parse("1")).not.toEqual(parse("2"));
    expect([parse("1.5Gi").toNumber("1Mi"), parse("100m").toNumber()]).toEqual([1536, 0.1]);
  });

  test.for(["", "Gi", "1GB", "1K", "1gi", "1 Gi", "1,5", "1e1.5", "1e9999", NaN, undefined, null])(
    "refuses %j",
    (text) => expect(() => parse(text)).toThrow(/is not a quantity/),
  );

  test("refuses a factor or unit that has no meaning, and endless digits", () => {
    expect(() => parse(1).times(NaN)).toThrow("cannot be multiplied by NaN");
    expect(() => parse(1).roundUp(0)).toThrow("more than zero");
    expect(() => parse("1".repeat(1e6))).toThrow(/^"1{40}" is not a quantity/);
  });

  test("arithmetic and text lose nothing", () => {
    const property = fc.property(spelling, spelling, (a, b) => {
      expect(parse(a).plus(b).minus(b).nanos).toBe(parse(a).nanos);
      expect(parse(String(parse(a))).nanos).toBe(parse(a).nanos);
      expect(parse(a).times(2).nanos).toBe(parse(a).plus(a).nanos);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describeWithPlane("Quantity beside a real apiserver", {}, (plane) => {
  /** No other field takes so many amounts of either sign, and stores them unrounded. */
  async function stored(values) {
    const scalers = new AutoscalingV2Client(plane.connection).horizontalPodAutoscalers("default");
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    const scaler = await scalers.create({
      metadata: { generateName: "amounts-" },
      spec: { scaleTargetRef, maxReplicas: 1 },
    });
    const currentMetrics = values.map((value) => ({
      type: "External",
      external: { metric: { name: "m" }, current: { value } },
    }));
    const saved = await scalers.updateStatus({
      ...scaler,
      status: { desiredReplicas: 1, currentMetrics },
    });
    return saved.status.currentMetrics.map((each) => each.external.current.value);
  }

  test("5,000 seeded values are written as the server writes them", async () => {
    // Past the suffix E, server 1.34 drops the zeros and so stores another amount. Later ones write 1e21.
    const outgrowsSuffixes = (text) => !/[eE].*\d/.test(text) && /e/.test(String(parse(text)));
    const seeded = spelling.filter((text) => !outgrowsSuffixes(text));
    const values = fc.sample(seeded, { seed: 15, numRuns: 5000 });
    const theirs = await stored(values);
    const rows = values.map((text, at) => [text, String(parse(text)), theirs[at]]);
    expect(rows.filter(([, ours, server]) => ours !== server)).toEqual([]);
    expect(rows.filter(([text, ours]) => text !== ours).length).toBeGreaterThan(3000);
  });

  test("the fake reads the odd spellings that the server takes", async () => {
    const values = ["Ki", "+", ".", ".5", "-.5Ki", " 1Gi ", "1e0", "-0", "1.Ki", "16Ei"];
    expect(values.map((text) => String(readQuantity(text)))).toEqual(await stored(values));
  });
});

describe("parseDuration", () => {
  test.for([
    ["1h30m", 5_400_000],
    ["0", 0],
    ["-0", 0],
    ["+1.5s", 1500],
    ["-1m.5s", -60_500],
    ["1.h", 3_600_000],
    ["1.1s", 1100],
    ["1ms1us1\u00b5s1\u03bcs1ns", 1.003001],
    ["0.9ns", 0],
    ["1s1s", 2000],
    ["2562047h", 2562047 * 3_600_000],
  ])("%s is %d ms", ([text, ms]) => expect(parseDuration(text)).toBe(ms));

  test.for(["", "5", "1d", "1h 30m", " 1s", "1S", ".s", "1h-5m", "1e3s", "1s\n", 0, undefined])(
    "refuses %j",
    (text) => expect(() => parseDuration(text)).toThrow(/is not a duration/),
  );

  test("refuses what Go cannot hold", () => {
    expect(() => parseDuration("2562048h")).toThrow("about 292 years");
  });
});
