import type { SharedInformer } from "../../cache/shared-informer.js";
import { Manager } from "../../controller/manager/manager.js";
import type { Operator } from "../../controller/operator.js";
import {
  nowMs,
  QUIET_TIMEOUT_MS,
  type QuietOptions,
  timersAreFake,
} from "../fake/controls/activity.js";
import type { RulesIn } from "../fake/rbac/rules.js";
import { FakeServer } from "../fake/server.js";
import { Failures } from "./failures.js";
import type { OperatorRun, StartOperatorOptions } from "./start.js";

/** How long a stop waits for work that `quiet` has already given up on. */
const STUCK_MS = 100;

/** The work of `startOperator`. */
export async function run(
  operator: Operator,
  { namespace = "default", logger, ...options }: StartOperatorOptions,
): Promise<OperatorRun> {
  const server = new FakeServer(options);
  const failures = new Failures();
  const stopping = new AbortController();
  // They follow from `setup`, which needs the connection.
  const rules: RulesIn[] = [];
  const user = `system:serviceaccount:${namespace}:${operator.name}`;
  const connection = server.connect({ rules, user, namespace, logger });
  connection.observe({ onWorkBegun: failures.onWorkBegun });
  const alone = { leaderElection: false, health: undefined, metrics: undefined };
  const { shutdownTimeoutMs = QUIET_TIMEOUT_MS } = operator;
  const manager = new Manager(connection, { ...operator, ...alone, shutdownTimeoutMs });
  await operator.setup(manager);
  rules.push(...manager.rules());
  // This throws for a kind that is not served, whose informer would go on trying for minutes.
  const informers = (): SharedInformer[] => manager.cache.informers as SharedInformer[];
  for (const { resource, scope } of informers()) if (!scope.optional) server.objects(resource);

  let crash: { error: unknown; isTold?: true } | undefined;
  const running = manager.run(stopping.signal).catch((error: unknown) => void (crash = { error }));
  function throwCrash(): void {
    if (!crash) return;
    crash.isTold = true;
    throw crash.error;
  }
  let isStuck = false;
  async function stop(): Promise<void> {
    stopping.abort();
    // What waits for the test would hold up the shutdown, whose own deadline may be on a fake clock.
    // What hangs would outlast the test's time limit, which would hide what `quiet` said of it.
    const patience = { allowPending: true, timeoutMs: isStuck ? STUCK_MS : undefined };
    const drain = (): Promise<void> => server.quiet(patience).catch(() => {});
    await drain();
    await server.close();
    await (timersAreFake() || isStuck ? Promise.race([running, drain()]) : running);
    if (!crash?.isTold) throwCrash();
  }
  async function settle(options: QuietOptions): Promise<void> {
    await server.quietStrictly(options);
    // They would find a CRD that has just been made only at their next attempt, seconds from now.
    const waiting = informers().filter(({ isServed }) => !isServed);
    for (const informer of waiting) informer.wake();
    if (waiting.length > 0) await server.quietStrictly(options);
    // A controller that was added late would wait for this without a word to the test.
    for (const { hasSettled, health } of manager.declaredInformers)
      if (!hasSettled && health.error) throw health.error;
  }
  await manager.elected.catch(stop);

  return {
    server,
    connection: server.connect({ namespace, logger }),
    manager,
    async quiet({ timeoutMs = QUIET_TIMEOUT_MS, allowPending } = {}) {
      const deadline = nowMs() + timeoutMs;
      failures.listeners++;
      try {
        for (;;) {
          // What was thrown explains more than a timeout that follows from it.
          isStuck = true;
          await settle({ timeoutMs, allowPending })
            .then(() => (isStuck = false))
            .finally(() => {
              throwCrash();
              failures.throwUntold();
            });
          if (!failures.awaitsRetries || allowPending) return;
          if (timersAreFake() || nowMs() > deadline) throw failures.stillDue();
        }
      } finally {
        failures.listeners--;
      }
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
