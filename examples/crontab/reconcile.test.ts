import { Manager } from "kubeloom/controller";
import { cronJobs } from "kubeloom/kubernetes/batch/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { expect, onTestFinished, test } from "vitest";
import { schemas } from "../../generated/examples/fake.js";
import { cronTabs } from "../../generated/examples/stable.example.com/v1/index.js";
import { addController } from "./operator.js";

async function start() {
  const server = new FakeServer({ schemas: [kubernetesSchemas, schemas] });
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const manager = new Manager(server.connect({ logger }), { name: "crontab" });
  addController(manager);
  const stopping = new AbortController();
  const running = manager.run(stopping.signal);
  onTestFinished(() => (stopping.abort(), running));

  const client = (resource) => server.connect().client(resource, "default");
  async function create(spec = {}) {
    await client(cronTabs).create({
      metadata: { name: "report" },
      spec: { cronSpec: "0 3 * * *", image: "report", ...spec },
    });
    await server.quiet();
  }
  return { server, client, create, status: () => server.objects(cronTabs)[0].status };
}

test("a CronTab gets a CronJob, and shows its last run", async () => {
  const { server, client, create, status } = await start();
  await create({ replicas: 3 });
  expect(server.objects(cronJobs)).toMatchObject([
    {
      metadata: { ownerReferences: [{ name: "report", controller: true }] },
      spec: { schedule: "0 3 * * *", suspend: false, jobTemplate: { spec: { parallelism: 3 } } },
    },
  ]);
  const lastScheduleTime = "2030-01-01T03:00:00Z";
  await client(cronJobs).patchStatus("report", { status: { lastScheduleTime } });
  await server.quiet();
  expect(status()).toMatchObject({
    replicas: 3,
    lastScheduleTime,
    conditions: [{ status: "True" }],
  });
});

test.for([{ suspend: true }, { replicas: 0 }])("%o starts no runs", async (spec) => {
  const { server, create } = await start();
  await create(spec);
  expect(server.objects(cronJobs)[0].spec.suspend).toBe(true);
});

test("someone else's CronJob is left alone", async () => {
  const { server, client, create, status } = await start();
  const pod = {
    restartPolicy: "Never" as const,
    containers: [{ name: "report", image: "report" }],
  };
  const spec = { schedule: "@daily", jobTemplate: { spec: { template: { spec: pod } } } };
  await client(cronJobs).create({ metadata: { name: "report" }, spec });
  await create();
  expect(status().conditions).toMatchObject([{ status: "False", reason: "NameTaken" }]);
  expect(server.objects(cronJobs)[0].spec.schedule).toBe("@daily");
});

test("a CronJob that the server refuses is reported", async () => {
  const { server, create, status } = await start();
  server.always({ resource: cronJobs, verb: "patch" }).fail("Invalid");
  await create();
  expect(status().conditions).toMatchObject([{ status: "False", reason: "InvalidCronJob" }]);
});
