import { ApiServer, memoryStorage, type Storage } from "kubeloom/apiserver";
import { type Manager, runOperator } from "kubeloom/controller";
import { KIND, reportApis } from "./apis.js";
import { compactor } from "./postgres/compactor.js";
import { openPool } from "./postgres/pool.js";
import { PostgresStorage } from "./postgres/storage.js";

const flags = {
  "cert-dir": { type: "string", default: "/etc/tls", description: "holds tls.crt and tls.key" },
  host: { type: "string", description: "where to listen; every interface by default" },
  port: { type: "string", default: "7443", description: "7443 by default" },
  memory: { type: "boolean", description: "keep reports in memory, not at DATABASE_URL" },
} as const;

function inPostgres(manager: Manager): Storage {
  const url = process.env.DATABASE_URL?.trim();
  // Falling back to memory would lose every report at the next restart.
  if (!url) throw new Error("Set DATABASE_URL, or give --memory to keep nothing");
  const storage = new PostgresStorage(openPool(url, manager.logger), KIND);
  manager.add(compactor(storage));
  manager.addReadyCheck("database", async () => void (await storage.revision()));
  return storage;
}

await runOperator(
  {
    name: "reports",
    setup(manager, { flags: { "cert-dir": certDir, host, port, memory } }) {
      const apis = reportApis(memory ? memoryStorage() : inPostgres(manager));
      manager.add(new ApiServer(apis, { certDir, host, port: Number(port) }));
    },
  },
  { flags },
);
