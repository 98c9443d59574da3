import { afterAll } from "vitest";
import { conformanceApis, testAggregatedRows } from "../../../test/conformance/aggregated.js";
import { describeUnless, describeWithPlane } from "../../../test/support/control-plane.js";
import { noPostgres, startPostgres } from "../../../test/support/postgres.js";
import { recordingLogger } from "../../../test/support/recorders.js";
import { openPool } from "./pool.js";
import { PostgresStorage } from "./storage.js";

describeUnless(noPostgres, "the conformance suite's custom-resource rows", async () => {
  if (noPostgres) return;
  const postgres = await startPostgres();
  const pool = openPool(await postgres.newDatabase(), recordingLogger());
  afterAll(() => pool.end().then(postgres.stop));

  const storages = [];
  const apis = conformanceApis(
    (kind) => storages[storages.push(new PostgresStorage(pool, kind)) - 1],
  );
  async function compact() {
    for (const storage of storages) {
      // Two writes more, so that even the latest version that a client knows has expired.
      const made = await storage.write("x", undefined, { metadata: { name: "x" } });
      await storage.compact(await storage.write("x", made, undefined));
    }
  }
  describeWithPlane("through the aggregation layer, on PostgreSQL", { apis }, (plane) => {
    testAggregatedRows(plane, { compact, every: process.env.KUBELOOM_AGGREGATED ? 1 : 10 });
  });
});
