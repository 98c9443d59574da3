import { setTimeout as delay } from "node:timers/promises";
import { Manager } from "kubeloom/controller";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { onTestFinished, vi } from "vitest";
import { schemas } from "../../generated/examples/fake.js";
import { mappings } from "../../generated/examples/gateway.example.com/v1/index.js";
import { recordingLogger } from "../support/recorders.js";

export { delay, mappings };

export const fakeServer = () => new FakeServer({ schemas: [kubernetesSchemas, schemas] });

export const mapping = (name, metadata = {}) => ({
  metadata: { name, ...metadata },
  spec: { prefix: `/${name}/`, selector: { app: name }, port: 80 },
});

export const eventually = (check, timeout = 30_000) => vi.waitFor(check, { timeout, interval: 10 });

/** A promise with its own `open`. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

/** A Manager over `connection`, which `start` runs until `stop` or the test's end. */
export function manage(connection, options = {}) {
  const manager = new Manager(connection, { name: "test", ...options });
  const stopping = new AbortController();
  let running;
  const stop = () => (stopping.abort(), running);
  onTestFinished(() => stop()?.catch(() => {}));
  return {
    manager,
    stop,
    start() {
      running = manager.run(stopping.signal);
      running.catch(() => {});
      return running;
    },
  };
}

/** A Manager on a new fake server, with clients of `default` that are someone else's. */
export function onFake(options = {}, server = fakeServer()) {
  const logger = recordingLogger();
  const connection = server.connect({ logger });
  const other = server.connect();
  const managed = manage(connection, options);
  return {
    ...managed,
    server,
    connection,
    logs: logger.lines,
    client: other.client(mappings, "default"),
    core: new Kubernetes(other).coreV1,
    settle: () => (void managed.start(), server.quiet({ timeoutMs: 30_000 })),
  };
}

/** Middleware that passes each chunk of a watch on only `ms` after it came. */
export const delayWatches = (ms) => async (request, next) => {
  const response = await next(request);
  if (!request.stream || ms === 0) return response;
  const source = response.body[Symbol.asyncIterator]();
  const readAhead = () =>
    source.next().then(
      (step) => ({ ...step, due: performance.now() + ms, rest: step.done || readAhead() }),
      (error) => ({ error }),
    );
  async function* late() {
    for (let step = await readAhead(); !step.done; step = await step.rest) {
      if (step.error) throw step.error;
      await delay(step.due - performance.now(), undefined, { signal: request.signal });
      yield step.value;
    }
  }
  return { ...response, body: late() };
};

/** Middleware that holds back the answers to writes, so that their events come first. */
export const delayAnswers = (ms) => async (request, next) => {
  const response = await next(request);
  if (request.method !== "GET") await delay(ms);
  return response;
};

/** A reconciler that notes the names that it gets. */
export function noting() {
  const calls = [];
  return [calls, ({ metadata }) => void calls.push(metadata.name)];
}
