import { context, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  AlwaysOffSampler,
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { Connection } from "kubeloom";
import { TerminalError } from "kubeloom/controller";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { describe, expect, onTestFinished, test } from "vitest";
import { recordingLogger } from "../support/recorders.js";
import {
  delay,
  eventually,
  fakeServer,
  gate,
  manage,
  mapping,
  mappings,
  noting,
  onFake,
} from "./support.js";

describe("manager.use", () => {
  test("wraps each reconcile and clean-up, the first outermost, and says which it is", async () => {
    const { manager, client, settle, logs } = onFake();
    const [order, runs] = [[], []];
    for (const name of ["outer", "inner"])
      manager.use(async (run, next) => {
        order.push(name);
        if (name === "outer") runs.push(run);
        await next();
        order.push(`/${name}`);
      });
    manager
      .controller(mappings)
      .finalizer("example.com/x", () => void order.push("clean-up"))
      .reconcile((_, { logger }) => void (order.push("reconcile"), logger.info({}, "Here")));
    await client.create(mapping("a"));
    await settle();
    expect(order.splice(0)).toEqual(["outer", "inner", "reconcile", "/inner", "/outer"]);
    const id = logs.find(({ message }) => message === "Here").reconcileID;
    expect(runs).toMatchObject([{ controller: "mapping", key: "default/a", id, trigger: "start" }]);

    await client.delete("a");
    await eventually(() => expect(order).toContain("/outer"));
    expect(order.slice(0, 3)).toEqual(["outer", "inner", "clean-up"]);
    expect(runs[1].trigger).toBe("update of Mapping default/a");
  });

  test.for([
    { does: "returns the result", use: (_, next) => next(), runs: 2 },
    { does: "forgets to return it", use: async (_, next) => void (await next()), runs: 2 },
    { does: "does not wait", use: (_, next) => void next(), runs: 2 },
    { does: "replaces it", use: async (_, next) => (await next(), {}), runs: 1 },
    { does: "skips the work", use: () => {}, runs: 0 },
  ])("a requeue under one that $does gives $runs runs", async ({ use, runs }) => {
    const { manager, client, settle } = onFake();
    let calls = 0;
    manager.use(use);
    manager.controller(mappings).reconcile(async () => {
      await delay(1);
      return ++calls === 1 ? { requeueAfterMs: 0 } : undefined;
    });
    await client.create(mapping("a"));
    await settle();
    expect(calls).toBe(runs);
  });

  test.for([
    { does: "passes it on", use: (_, next) => next(), logged: ["own"] },
    { does: "does not wait", use: (_, next) => void next(), logged: ["own"] },
    { does: "catches it", use: (_, next) => next().catch(() => {}), logged: [] },
  ])("a failure under one that $does", async ({ use, logged }) => {
    const { manager, client, settle, logs } = onFake();
    manager.use(use);
    manager.controller(mappings).reconcile(async () => {
      await delay(1);
      throw new TerminalError("own");
    });
    await client.create(mapping("a"));
    await settle();
    expect(logs.flatMap(({ err }) => err?.message ?? [])).toEqual(logged);
  });

  test("one that calls next twice fails, and its object stays taken until the first call ends", async () => {
    const { manager, client, start, logs } = onFake();
    const [release, calls] = [gate(), []];
    manager.use((_, next) => Promise.all([next(), next()]).then(() => {}));
    manager.controller(mappings).reconcile(() => (calls.push("run"), release));
    await client.create(mapping("a"));
    void start();
    await eventually(() => expect(calls).toHaveLength(1));
    await client.patch("a", { spec: { port: 81 } });
    await delay(30);
    expect(calls).toHaveLength(1);
    release.open();
    await eventually(() => expect(logs[0].err.message).toContain("may call next() once"));
  });

  test("one that outlasts the timeout starts no reconciler", async () => {
    const { manager, client, settle, logs } = onFake();
    const [calls, reconcile] = noting();
    manager.use(async ({ signal }, next) => {
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      return next();
    });
    const backoff = { initialMs: 60_000, maxMs: 60_000 };
    manager.controller(mappings, { timeoutMs: 10, backoff }).reconcile(reconcile);
    await client.create(mapping("a"));
    await settle();
    expect(calls).toEqual([]);
    expect(logs.map(({ message }) => message)).toContain("The reconcile timed out");
  });
});

describe("spans", () => {
  function installSdk(options = {}) {
    const exporter = new InMemorySpanExporter();
    const spanProcessors = [new SimpleSpanProcessor(exporter)];
    new NodeTracerProvider({ spanProcessors, ...options }).register();
    onTestFinished(() => [trace, context, propagation].forEach((each) => each.disable()));
    return () => exporter.getFinishedSpans();
  }

  /** A Manager over a transport that notes each request as the server gets it. */
  function traced() {
    const [server, requests] = [fakeServer(), []];
    const send = (request) => (requests.push(request), server.send(request));
    const transport = { host: "fake:443", send, close: async () => {} };
    const connection = new Connection(transport, { logger: recordingLogger() });
    const managed = manage(connection, { leaderElection: true });
    const client = server.connect().client(mappings, "default");
    return { ...managed, connection, requests, client };
  }

  test("a reconcile is the root of a trace, whose children are its requests and the user's spans", async () => {
    const spans = installSdk();
    const { manager, connection, requests, client, start } = traced();
    const tracer = trace.getTracer("user");
    let id;
    manager.use((run, next) => ((id = run.id), next()));
    manager.controller(mappings).reconcile(async ({ metadata: { name } }, context) => {
      await context.applyOwned(configMaps, { metadata: { name } });
      await connection.client(secrets, "default").find(name);
      await context.applyStatus({ conditions: [] });
      tracer.startSpan("own").end();
    });
    await Promise.all(["a", "b"].map((name) => client.create(mapping(name))));
    void start();
    const roots = () => spans().filter(({ name }) => name === "reconcile mapping");
    await eventually(() => expect(roots()).toHaveLength(2));

    expect(roots().map(({ attributes }) => attributes["kubeloom.reconcile.id"])).toContain(id);
    for (const root of roots()) {
      const { traceId, spanId } = root.spanContext();
      const name = root.attributes["kubeloom.object.name"];
      expect(root.parentSpanContext).toBeUndefined();
      expect(root.attributes).toMatchObject({
        "k8s.namespace.name": "default",
        "kubeloom.reconcile.trigger": "start",
        "kubeloom.reconcile.outcome": "success",
      });
      const children = spans().filter((each) => each.parentSpanContext?.spanId === spanId);
      expect(children.map((each) => each.name)).toEqual(
        expect.arrayContaining(["patch configmaps", "get secrets", "patch mappings/status", "own"]),
      );
      const calls = children.filter(({ kind }) => kind === SpanKind.CLIENT);
      for (const call of calls) expect(call.attributes["kubeloom.object.name"]).toBe(name);
      const sent = requests.filter((each) => each.name === name);
      expect(sent.map(({ headers }) => headers.traceparent)).toEqual(
        calls.map((call) => `00-${traceId}-${call.spanContext().spanId}-01`),
      );
    }
    const background = requests.filter(({ stream, resource }) => stream || resource === "leases");
    expect(background.length).toBeGreaterThan(1);
    expect(background.filter(({ headers }) => headers.traceparent)).toEqual([]);
  });

  test("a failure shows by its type, and no body, query or message is in any span", async () => {
    const spans = installSdk();
    const { manager, client, start } = traced();
    manager.controller(mappings).reconcile(async (_, { applyOwned, connection }) => {
      await applyOwned(secrets, { metadata: { name: "a" }, stringData: { key: "hunter2" } });
      for (const path of ["/hunter2", "/api/v1/namespaces/default/pods/a/proxy/hunter2"])
        await connection.request({ path, query: { token: "hunter2" } }).catch(() => {});
      throw new TerminalError("hunter2");
    });
    await client.create(mapping("a"));
    void start();
    await eventually(() => expect(spans().at(-1).name).toBe("reconcile mapping"));
    expect(spans().at(-1).status).toEqual({ code: SpanStatusCode.ERROR });
    expect(spans().at(-1).attributes["error.type"]).toBe("TerminalError");
    expect(spans().map(({ name }) => name)).toEqual(
      expect.arrayContaining(["GET", "get pods/proxy"]),
    );
    const told = spans().map(({ name, attributes, events, status }) => [
      name,
      attributes,
      events,
      status,
    ]);
    expect(JSON.stringify(told)).not.toMatch(/hunter2|aHVudGVyMg/);
  });

  test("a reconcile that hangs is exported at its timeout", async () => {
    const spans = installSdk();
    const { manager, client, start } = traced();
    const release = gate();
    onTestFinished(() => release.open());
    manager.controller(mappings, { timeoutMs: 20 }).reconcile(() => release);
    await client.create(mapping("a"));
    void start();
    await eventually(() => expect(spans()[0].attributes["error.type"]).toBe("TimeoutError"));
  });

  test("a request under any span joins its trace, and tells the server if that is not sampled", async () => {
    const spans = installSdk({ sampler: new AlwaysOffSampler() });
    const { connection, requests } = traced();
    await trace.getTracer("user").startActiveSpan("own", async (span) => {
      await connection.client(configMaps, "default").list();
      expect(requests[0].headers.traceparent).toMatch(
        RegExp(`^00-${span.spanContext().traceId}-\\w{16}-00$`),
      );
    });
    expect(spans()).toEqual([]);
  });

  test("without an SDK no request has a traceparent", async () => {
    const { manager, requests, client, start } = traced();
    manager.controller(mappings).reconcile((_, { applyStatus }) => applyStatus({ conditions: [] }));
    await client.create(mapping("a"));
    void start();
    await eventually(() => expect(requests.map((each) => each.subresource)).toContain("status"));
    expect(requests.filter(({ headers }) => headers.traceparent)).toEqual([]);
  });
});
