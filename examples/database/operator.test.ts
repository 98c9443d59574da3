import { renderRbac } from "kubeloom/controller";
import { statefulSets } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, events, secrets } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { podDisruptionBudgets } from "kubeloom/kubernetes/policy/v1";
import { startOperator } from "kubeloom/testing";
import { expect, onTestFinished, test } from "vitest";
import { databases } from "../../generated/database/db.example.com/v1/index.js";
import { schemas } from "../../generated/database/fake.js";
import { operator } from "./operator.js";

const shop = {
  metadata: { name: "shop" },
  spec: { image: "postgres:17", storage: "1Gi", migration: { image: "migrate:1" } },
};

async function start() {
  const run = await startOperator(operator, { schemas: [builtIns, schemas], workloads: true });
  onTestFinished(() => run[Symbol.asyncDispose]());
  const { server, connection } = run;
  const client = connection.client(databases, "default");
  const after = async (change) => {
    await change;
    await run.quiet();
    return server.objects(databases)[0].status.conditions[0].reason;
  };
  return {
    server,
    connection,
    client,
    after,
    edit: (spec) => after(client.patch("shop", { spec })),
  };
}

test("the migration waits for the server, and the Database for the migration", async () => {
  const { server, client, after } = await start();
  await server.workloads.hold();
  expect(await after(client.create(shop))).toBe("ServerProgressing");
  expect(server.objects(jobs)).toEqual([]);
  expect(await after(server.workloads.release({ resource: statefulSets }))).toBe(
    "MigrationProgressing",
  );
  expect(await after(server.workloads.release())).toBe("ServerReady");
});

test("a failed migration shows, and a new one replaces it", async () => {
  const { server, client, after, edit } = await start();
  await server.workloads.fail({ resource: jobs });
  expect(await after(client.create(shop))).toBe("MigrationFailed");
  await server.workloads.release();
  expect(await edit({ migration: { image: "migrate:2" } })).toBe("ServerReady");
  await edit({ migration: null });
  expect(server.objects(jobs)).toEqual([]);
});

test("a setting stays one value, and rolls the pod", async () => {
  const { server, client, after, edit } = await start();
  const stamp = () => server.objects(statefulSets)[0].spec.template.metadata.annotations;
  await after(client.create(shop));
  const [before, [password]] = [stamp(), server.objects(secrets)];
  await edit({ settings: { cluster_name: "it's\\\nfsync = off" } });
  expect(server.objects(configMaps)[0].data["postgresql.conf"]).toBe(
    "cluster_name = 'it''s\\\\\\nfsync = off'\nlisten_addresses = '*'\n",
  );
  expect(stamp()).not.toEqual(before);
  expect(server.objects(secrets)).toEqual([password]);
});

test("the disruption budget can be switched off, also while the server is not ready", async () => {
  const { server, client, after, edit } = await start();
  await server.workloads.hold();
  await after(client.create(shop));
  expect(server.objects(podDisruptionBudgets)).toHaveLength(1);
  await edit({ disruptionBudget: false });
  expect(server.objects(podDisruptionBudgets)).toEqual([]);
});

test("a failure shows as a condition and an Event, beside the rest of the status", async () => {
  const { server, client, after, edit } = await start();
  await after(client.create(shop));
  server.always({ resource: statefulSets, verb: "patch" }).fail("Forbidden");
  await expect(edit({ image: "postgres:18" })).rejects.toThrow("Forbidden");
  await server.quiet();
  expect(server.objects(databases)[0].status).toMatchObject({
    secretName: "shop-password",
    conditions: [{ status: "False", reason: "Failed" }],
  });
  expect(server.objects(events)).toMatchObject([{ type: "Warning", reason: "ReconcileFailed" }]);
});

test("an application's own ConfigMap of the same name is left alone", async () => {
  const { server, connection, client, after } = await start();
  const maps = connection.client(configMaps, "default");
  const theirs = await maps.create({ metadata: { name: "shop" }, data: { mode: "live" } });
  await expect(after(client.create(shop))).rejects.toThrow("ConfigMap default/shop");
  expect(server.objects(configMaps)).toEqual([theirs]);
});

test("the committed RBAC is what the operator declares", async () => {
  const rbac = await renderRbac(operator, { namespace: "database" });
  await expect(rbac).toMatchFileSnapshot("manifests/rbac.yaml");
});
