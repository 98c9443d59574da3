import { setTimeout as delay } from "node:timers/promises";
import type { Runnable } from "kubeloom/controller";
import type { PostgresStorage } from "./storage.js";

/** As long as the main apiserver keeps history. */
const KEEP_MS = 5 * 60_000;

/** Forgets the history that was already there one round ago. Any number of replicas may run it. */
export function compactor(storage: PostgresStorage, keepMs = KEEP_MS): Runnable {
  return {
    name: "compactor",
    needsLeadership: false,
    async run(signal, { logger }) {
      let earlier: number | undefined;
      while (!signal.aborted) {
        try {
          if (earlier) await storage.compact(earlier);
          earlier = await storage.revision();
        } catch (err) {
          logger.warn({ err }, "History was not compacted; the next round will try again");
        }
        await delay(keepMs, undefined, { signal }).catch(() => {});
      }
    },
  };
}
