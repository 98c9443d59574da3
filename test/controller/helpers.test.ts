import fc from "fast-check";
import {
  and,
  annotationsChanged,
  condition,
  generationChanged,
  hasLabels,
  isConditionTrue,
  labelsChanged,
  not,
  or,
  withConditions,
} from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { describe, expect, test } from "vitest";
import { isApplied } from "../../runtime/controller/reconcile/apply/proof.js";
import { fakeServer } from "./support.js";

describe("predicates", () => {
  const update = (before, after) => ({
    type: "update",
    previous: { metadata: before },
    object: { metadata: after },
  });
  const relabelled = update(
    { generation: 1, labels: { a: "1" } },
    { generation: 1, labels: { b: "1" } },
  );

  test.for([
    ["generationChanged drops a relabelling", generationChanged, relabelled, false],
    [
      "generationChanged passes a kind without one",
      generationChanged,
      update({ resourceVersion: "1" }, { resourceVersion: "2" }),
      true,
    ],
    [
      "generationChanged passes a deletion",
      generationChanged,
      { type: "delete", object: {} },
      true,
    ],
    ["labelsChanged passes a relabelling", labelsChanged, relabelled, true],
    ["labelsChanged takes none for empty", labelsChanged, update({}, { labels: {} }), false],
    ["annotationsChanged drops a relabelling", annotationsChanged, relabelled, false],
    [
      "annotationsChanged passes a new one",
      annotationsChanged,
      update({}, { annotations: { a: "" } }),
      true,
    ],
    ["hasLabels passes an object that leaves", hasLabels("a"), relabelled, true],
    ["hasLabels drops a stranger", hasLabels({ c: "1" }), relabelled, false],
    ["and needs all", and(labelsChanged, generationChanged), relabelled, false],
    ["or needs one", or(generationChanged, labelsChanged), relabelled, true],
    ["not inverts", not(labelsChanged), relabelled, false],
  ])("%s", ([, predicate, change, passes]) => {
    expect(predicate(change)).toBe(passes);
  });
});

describe("conditions", () => {
  const LONG_AGO = "2020-01-01T00:00:00Z";
  const ready = {
    type: "Ready",
    status: "True",
    observedGeneration: 1,
    lastTransitionTime: LONG_AGO,
    reason: "Old",
    message: "old",
  };
  const other = { ...ready, type: "Other" };
  const object = { metadata: { generation: 2 }, status: { conditions: [ready, other] } };

  test("the transition time moves only with the status", () => {
    const same = condition(object, { type: "Ready", status: true, reason: "New" });
    expect(same).toEqual({ ...ready, observedGeneration: 2, reason: "New", message: "" });
    const { status, lastTransitionTime } = condition(object, {
      type: "Ready",
      status: false,
      reason: "New",
    });
    expect(status).toBe("False");
    expect(Date.parse(lastTransitionTime)).toBeGreaterThan(Date.parse(LONG_AGO));
  });

  test("withConditions keeps the others and their order", () => {
    const inputs = ["Added", "Ready"].map((type) => ({ type, status: "Unknown", reason: "New" }));
    expect(withConditions(object, ...inputs)).toMatchObject([
      { type: "Ready", status: "Unknown" },
      other,
      { type: "Added" },
    ]);
  });

  test("a generation may be text, and conditions with no type are kept", () => {
    const conditions = [
      { type: "Ready", status: "True", observedGeneration: "9" },
      { reason: "A" },
      { reason: "B" },
    ];
    const at = (generation) => ({ metadata: { generation }, status: { conditions } });
    expect([9, 10].map((each) => isConditionTrue(at(each), "Ready"))).toEqual([true, false]);
    expect(withConditions(at(9))).toEqual(conditions);
  });

  test("a condition from an earlier generation is not true", () => {
    expect(isConditionTrue(object, "Ready")).toBe(false);
    expect(isConditionTrue({ ...object, metadata: { generation: 1 } }, "Ready")).toBe(true);
  });
});

test("an apply is skipped only if it would change nothing", async () => {
  const letter = fc.constantFrom("a", "b");
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const named = (fields) =>
    fc.uniqueArray(fc.record({ name: letter, ...fields }, { requiredKeys: ["name"] }), {
      selector: ({ name }) => name,
      maxLength: 2,
    });
  const part = fc.oneof(
    fc.record({
      metadata: some({
        labels: some({ a: letter, b: letter }),
        finalizers: fc.shuffledSubarray(["x.io/a", "x.io/b"]),
      }),
    }),
    fc.record({
      spec: some({
        containers: named({ args: fc.array(letter, { maxLength: 1 }) }),
        nodeSelector: some({ a: letter }),
      }),
    }),
    fc.record({
      spec: fc.record({
        containers: fc.tuple(fc.record({ name: fc.constant("a"), env: named({ value: letter }) })),
      }),
    }),
  );
  const client = fakeServer().connect().client(deployments, "default");
  const fieldsOf = ({ metadata, spec }) => (spec ? { spec: { template: { spec } } } : { metadata });
  let [runs, skipped] = [0, 0];
  const property = fc.asyncProperty(
    part,
    fc.option(part, { freq: 2 }),
    fc.option(part, { freq: 2 }),
    async (first, theirs, second) => {
      const name = `d${runs++}`;
      const apply = (fields, fieldManager) =>
        client.apply(
          { ...fields, metadata: { name, ...fields.metadata } },
          { fieldManager, force: true },
        );
      const template = {
        metadata: { labels: { app: "x" } },
        spec: { containers: ["base", "a", "b"].map((name) => ({ name, image: name })) },
      };
      await apply({ spec: { selector: { matchLabels: { app: "x" } }, template } }, "base");
      await apply(fieldsOf(first), "ours");
      if (theirs) await apply(fieldsOf(theirs), "theirs");
      const before = await client.get(name);
      const wanted = fieldsOf(second ?? first);
      if (!isApplied(before, wanted, { fieldManager: "ours" })) return;
      skipped++;
      const after = await apply(wanted, "ours");
      expect([after.spec, after.metadata.labels, after.metadata.finalizers]).toEqual([
        before.spec,
        before.metadata.labels,
        before.metadata.finalizers,
      ]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 400 });
  expect(skipped).toBeGreaterThan(40);
});
