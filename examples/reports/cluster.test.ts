import { setTimeout as delay } from "node:timers/promises";
import { connect, InformerCache, isApiError } from "kubeloom";
import { memoryStorage } from "kubeloom/apiserver";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { scanReports } from "../../generated/reports/reports.example.com/v1/index.js";
import { bundle } from "../../test/support/bundle.js";
import { describeUnless, describeWithPlane } from "../../test/support/control-plane.js";
import { noPostgres, startPostgres } from "../../test/support/postgres.js";
import { recordingLogger } from "../../test/support/recorders.js";
import { balance, installReports, replicaOf } from "../../test/support/reports.js";
import { reportApis } from "./apis.js";
import { openPool } from "./postgres/pool.js";

const ROUNDS = Number(process.env.KUBELOOM_CRASHES ?? 1);
const PATIENCE = { timeout: 60_000, interval: 50 };
const options = { apis: reportApis(memoryStorage()), serveApis: false };

describeUnless(noPostgres, "the reports example", () =>
  describeWithPlane("as two replicas on one PostgreSQL, under its own roles", options, (plane) => {
    let postgres, database, built, replicas, stopBalancing;

    beforeAll(async () => {
      [postgres, built] = await Promise.all([startPostgres(), bundle("examples/reports/main.ts")]);
      database = await postgres.newDatabase();
      const setting = { program: built.path, kubeconfig: await installReports(plane), database };
      replicas = [await replicaOf(plane, setting), await replicaOf(plane, setting)];
      await Promise.all(replicas.map((replica) => replica.start()));
      stopBalancing = await balance(plane, replicas);
      await plane.waitForApis();
    });
    afterAll(async () => {
      stopBalancing?.();
      await Promise.all((replicas ?? []).map((replica) => replica.kill()));
      await Promise.all([postgres?.stop(), built?.remove()]);
    });

    /** Straight to one replica, since the apiserver would send everything down one connection. */
    async function clientOf({ port }) {
      const [server, logger] = [`https://127.0.0.1:${port}`, recordingLogger()];
      const connection = await connect({ server, ca: plane.ca.cert, token: plane.token, logger });
      onTestFinished(() => connection.close());
      return connection.client(scanReports, "default");
    }

    test("keeps a report that is too large for etcd", async () => {
      const reports = plane.connection.client(scanReports, "kube-public");
      const finding = (_, i) => ({ id: `X-${i}`, package: "p", description: "é".repeat(500) });
      const spec = {
        image: "big:1",
        scanner: "s",
        findings: Array.from({ length: 2000 }, finding),
      };
      await reports.create({ metadata: { name: "big" }, spec });
      expect((await reports.get("big")).spec).toMatchObject(spec);
      await reports.delete("big");
    });

    test(
      "loses no acknowledged write through kill -9 and a database crash, and an informer ends equal to the table",
      { timeout: 120_000 * ROUNDS },
      async () => {
        const connection = await connect({
          kubeconfig: plane.kubeconfigPath,
          logger: recordingLogger(),
        });
        const cache = new InformerCache(connection);
        const informer = cache.informer(scanReports);
        const stopping = new AbortController();
        const caching = cache.start(stopping.signal);
        onTestFinished(() => (stopping.abort(), caching.then(() => connection.close())));
        await cache.waitForCacheSync();

        const clients = await Promise.all(replicas.map(clientOf));
        const spec = { image: "web:1", scanner: "s" };
        await clients[0].create({ metadata: { name: "shared" }, spec });
        const acknowledged = { made: new Set(), removed: new Set(), appended: [] };
        const counts = [0, 0];
        let isWriting = true;

        async function write(client, name, turn) {
          await client.create({ metadata: { name }, spec });
          if (turn % 3 === 0) {
            await client.delete(name);
            acknowledged.removed.add(name);
          } else acknowledged.made.add(name);
          // All writers edit this one, so an update that overwrote another would lose an entry.
          const shared = await client.get("shared");
          shared.spec.findings.push({ id: name, package: "p" });
          await client.update(shared);
          acknowledged.appended.push(name);
        }
        const writers = [0, 1, 2, 3].map(async (writer) => {
          for (let turn = 0; isWriting && turn < 2000 * ROUNDS; turn++) {
            await write(clients[writer % 2], `w${writer}-${turn}`, turn).then(
              () => counts[writer % 2]++,
              (error) => isApiError(error, "Conflict") || delay(100),
            );
          }
        });
        const bothWrite = async () => {
          counts.fill(0);
          await vi.waitFor(() => expect(Math.min(...counts)).toBeGreaterThan(5), PATIENCE);
        };
        try {
          for (let round = 0; round < ROUNDS; round++) {
            for (const replica of replicas) {
              await bothWrite();
              await replica.kill();
              await replica.start();
            }
            await bothWrite();
            await postgres.crash();
          }
          await bothWrite();
        } finally {
          isWriting = false;
          await Promise.all(writers);
        }

        const pool = openPool(database, recordingLogger());
        onTestFinished(() => pool.end());
        const { rows } = await pool.query("SELECT * FROM kube_versions WHERE replaced IS NULL");
        const table = new Map(
          rows.map(({ body, revision }) => {
            const { metadata, ...rest } = JSON.parse(body);
            return [
              metadata.name,
              { ...rest, metadata: { ...metadata, resourceVersion: revision } },
            ];
          }),
        );
        expect([...acknowledged.made].filter((name) => !table.has(name))).toEqual([]);
        expect([...acknowledged.removed].filter((name) => table.has(name))).toEqual([]);
        const appended = new Set(table.get("shared").spec.findings.map(({ id }) => id));
        expect(acknowledged.appended.filter((id) => !appended.has(id))).toEqual([]);
        await vi.waitFor(() => {
          const cached = informer.lister.list().map((report) => [report.metadata.name, report]);
          expect(new Map(cached)).toEqual(table);
        }, PATIENCE);
      },
    );

    test("stops cleanly, and has never logged the database's password", async () => {
      expect(await Promise.all(replicas.map((replica) => replica.kill("SIGTERM")))).toEqual([0, 0]);
      const logs = replicas.map(({ log }) => log).join("");
      expect(logs).toContain("Lost a database connection");
      expect(logs).not.toContain(new URL(database).password);
    });
  }),
);
