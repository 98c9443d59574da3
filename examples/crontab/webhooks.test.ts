import fc from "fast-check";
import { checkRoundTrips, WebhookTester } from "kubeloom/testing";
import { expect, test } from "vitest";
import { schemas } from "../../generated/examples/fake.js";
import * as v1 from "../../generated/examples/stable.example.com/v1/index.js";
import * as v2 from "../../generated/examples/stable.example.com/v2/index.js";
import { DEFAULT_IMAGE, webhooks } from "./webhooks.js";

const tester = new WebhookTester(webhooks);
const cronTab = (spec, name = "report") => ({ metadata: { name }, spec });
const causesOf = ({ status }) => status?.details.causes.map((c) => `${c.field}: ${c.message}`);

test("the image is filled in at both versions, unless it is given", async () => {
  const patch = [{ op: "add", path: "/spec/image", value: DEFAULT_IMAGE }];
  const cronSpec = "0 * * * *";
  expect(await tester.create(v1.cronTabs, cronTab({ cronSpec }))).toMatchObject({
    allowed: true,
    patch,
  });
  expect(await tester.create(v2.cronTabs, cronTab({ schedule: {} }))).toMatchObject({
    allowed: true,
    patch,
  });
  expect((await tester.create(v1.cronTabs, cronTab({ cronSpec, image: "a" }))).patch).toEqual([]);
});

test.for([
  ["*/5 0-6,22 ? JAN-mar/2 sun", undefined],
  ["61 * * * *", "minute 61 is not from 0 to 59"],
  ["0 0 0 * *", "dayOfMonth 0 is not from 1 to 31"],
  ["0 0 * * funday", "dayOfWeek funday is not from 0 to 6"],
  ["0 9-5 * * *", "hour range 9-5 runs backwards"],
  ["*/0 * * * *", "minute step in */0 must be above 0"],
  ["1,,2 * * * *", 'minute "" is not a value, range or step'],
])("the schedule %s", async ([cronSpec, fault]) => {
  const result = await tester.create(v1.cronTabs, cronTab({ cronSpec }));
  expect(causesOf(result)).toEqual(fault && [`spec.cronSpec: ${fault}`]);
});

test("faults in v2 have v2's paths", async () => {
  const given = cronTab({ schedule: { minute: "60", month: "13" } }, "a".repeat(53));
  expect(causesOf(await tester.create(v2.cronTabs, given))).toEqual([
    "metadata.name: must have at most 52 characters",
    "spec.schedule.minute: minute 60 is not from 0 to 59",
    "spec.schedule.month: month 13 is not from 1 to 12",
  ]);
});

test("an hour without a minute gets a warning", async () => {
  const { allowed, warnings } = await tester.create(
    v2.cronTabs,
    cronTab({ schedule: { hour: "3" } }),
  );
  expect([allowed, warnings]).toEqual([true, [expect.stringContaining("every minute of hour 3")]]);
});

test("a bad schedule that is already stored blocks only a change to another bad one", async () => {
  const stored = cronTab({ cronSpec: "61 * * * *" });
  const update = (spec) => tester.update(v1.cronTabs, cronTab({ ...stored.spec, ...spec }), stored);
  expect((await update({ suspend: true })).allowed).toBe(true);
  expect((await update({ cronSpec: "62 * * * *" })).allowed).toBe(false);
});

test("conversion loses nothing that either schema allows", () => {
  const field = fc.stringMatching(/^\S{1,8}$/);
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const common = some({ image: field, replicas: fc.nat(100), suspend: fc.boolean() });
  const schedules = {
    v1: fc.record({
      cronSpec: fc.tuple(field, field, field, field, field).map((five) => five.join(" ")),
    }),
    v2: fc.record({
      schedule: some({
        minute: field,
        hour: field,
        dayOfMonth: field,
        month: field,
        dayOfWeek: field,
      }),
    }),
  };
  const objects = Object.entries(schedules).flatMap(([version, schedule]) =>
    fc.sample(fc.tuple(schedule, common), { seed: 1, numRuns: 200 }).map(([when, what]) => ({
      apiVersion: `stable.example.com/${version}`,
      kind: "CronTab",
      ...cronTab({ ...when, ...what }),
      status: { replicas: 1, lastScheduleTime: "2030-01-01T00:00:00Z" },
    })),
  );
  expect(() => checkRoundTrips(webhooks, { schemas, objects })).not.toThrow();
});
