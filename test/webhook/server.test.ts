import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { Webhooks, WebhookServer } from "kubeloom/webhook";
import { exponentialBuckets, Registry } from "prom-client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { credentialFolder } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";
import { admissionReview, mountKeyPair, servedSerial, widget, widgets } from "./support.js";

const host = "127.0.0.1";
const VALIDATE = "/validate.v1.widgets.hooks.example.com";
const CONVERT = "/convert.widgets.hooks.example.com";
const PATIENCE = { timeout: 20_000 };
const ca = await createCertificateAuthority();
const keyPair = await ca.issueServer();

function certificates() {
  const folder = credentialFolder();
  onTestFinished(folder.remove);
  folder.write("tls.crt", keyPair.cert);
  folder.write("tls.key", keyPair.key);
  return folder;
}

async function serve(handler = () => {}, options = {}, registry = new Registry()) {
  const folder = certificates();
  const double = ({ spec }) => ({ spec: spec.length ? spec + spec : spec.fail() });
  const webhooks = new Webhooks()
    .validate(widgets(), handler)
    .convert(widgets(), { v2: { toHub: double, fromHub: double } });
  const server = new WebhookServer(webhooks, {
    host,
    port: 0,
    certDir: folder.path,
    shutdownDelayMs: 0,
    ...options,
  });
  const [stopping, logger] = [new AbortController(), recordingLogger()];
  const running = server.run(stopping.signal, { logger, registry });
  const port = await server.listening();
  const stop = () => (stopping.abort(), running);
  onTestFinished(stop);

  const open = (path, more) => {
    const headers = { "content-type": "application/json" };
    return request({
      host,
      port,
      path,
      ca: ca.cert,
      method: "POST",
      agent: false,
      headers,
      ...more,
    });
  };
  const send = (path, body, more) =>
    answerTo(open(path, more).end(typeof body === "object" ? JSON.stringify(body) : body));
  return { server, port, folder, registry, lines: logger.lines, stop, open, send };
}

async function answerTo(call) {
  const [response] = await once(call, "response");
  const body = await text(response);
  const json =
    response.headers["content-type"] === "application/json" ? JSON.parse(body) : undefined;
  return { code: response.statusCode, headers: response.headers, body, json };
}

const valid = admissionReview(widget({}));
const conversionReview = (objects) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "ConversionReview",
  request: { uid: "u-2", desiredAPIVersion: "hooks.example.com/v2", objects },
});

describe("answers", () => {
  test.for(["v1", "v1beta1"])("echo the review's version %s and uid", async (version) => {
    const apiVersion = `admission.k8s.io/${version}`;
    const { send } = await serve();
    expect((await send(`${VALIDATE}?timeout=10s`, { ...valid, apiVersion })).json).toEqual({
      apiVersion,
      kind: "AdmissionReview",
      response: { uid: "u-1", allowed: true },
    });
  });

  test("keep a long list's order, and leave alone what is already converted", async () => {
    const { send } = await serve();
    const objects = Array.from({ length: 5000 }, (_, n) =>
      widget("é", { name: `w${n}` }, n % 3 ? "v1" : "v2"),
    );
    const { response } = (await send(CONVERT, conversionReview(objects))).json;
    expect(response).toEqual({
      uid: "u-2",
      result: { status: "Success" },
      convertedObjects: objects.map((_, n) => widget(n % 3 ? "éé" : "é", { name: `w${n}` }, "v2")),
    });
  });

  test("name the object that could not be converted", async () => {
    const { send } = await serve();
    const objects = [widget("a"), widget({}, { namespace: "ns", name: "bad" })];
    const { response } = (await send(CONVERT, conversionReview(objects))).json;
    expect(response).toEqual({
      uid: "u-2",
      result: {
        status: "Failure",
        message: expect.stringContaining('Widget "ns/bad" from hooks.example.com/v1'),
      },
    });
  });

  test("name the object and field whose number would be rounded", async () => {
    const { send } = await serve();
    const objects = [widget("a"), widget("c", { name: "big" }), widget("b")];
    const body = JSON.stringify(conversionReview(objects)).replace(
      '"spec":"c"',
      '"spec":"c","status":{"n":1e18}',
    );
    const { message } = (await send(CONVERT, body)).json.response.result;
    expect(message).toMatch(/Widget "big" .*: status\.n is an integer above 2\^53/);
  });

  test("deny a kind that the handler was not written for", async () => {
    const { send } = await serve();
    const review = admissionReview({}, { kind: { group: "", version: "v1", kind: "Pod" } });
    expect((await send(VALIDATE, review)).json.response.status.message).toContain(
      "was sent v1 Pod",
    );
  });

  test("come within a timeout that the configuration shortened", async () => {
    const { send } = await serve(() => new Promise(() => {}));
    const { response } = (await send(`${VALIDATE}?timeout=1s`, valid)).json;
    expect(response.status.message).toBe("the handler did not finish within 900 ms");
  });

  const changed = (fields) => admissionReview(widget("hunter22"), fields);
  test.for([
    [404, "No webhook has this path", "/constructor", valid],
    [405, "must be a POST", VALIDATE, undefined, { method: "GET" }],
    [415, "application/json", VALIDATE, valid, { headers: { "content-type": "application/yaml" } }],
    [400, "not valid JSON", VALIDATE, ""],
    [400, "not valid JSON", VALIDATE, "hunter22"],
    [400, "whose kind is AdmissionReview", VALIDATE, "null"],
    [400, "whose kind is ConversionReview", CONVERT, valid],
    [400, "apiVersion must be admission.k8s.io/v1", VALIDATE, { ...valid, apiVersion: "v1" }],
    [400, "request must be an object", VALIDATE, { ...valid, request: null }],
    [400, "request.uid must be", VALIDATE, changed({ uid: 1 })],
    [400, "request.operation must be", VALIDATE, changed({ operation: "toString" })],
    [400, "request.kind must be", VALIDATE, changed({ kind: "Widget" })],
    [400, "request.object must be", VALIDATE, changed({ object: [] })],
    [400, "request.oldObject must be", VALIDATE, changed({ operation: "UPDATE" })],
    [400, "request.objects must be", CONVERT, conversionReview([null])],
    [400, "nested more than 10000 deep", VALIDATE, "[".repeat(100_000) + "]".repeat(100_000)],
  ])("are %i where: %s", async ([code, message, path, body, more]) => {
    const { send, lines } = await serve();
    const answer = await send(path, body, more);
    expect([answer.code, answer.body]).toEqual([code, expect.stringContaining(message)]);
    expect(JSON.stringify([answer, lines])).not.toContain("hunter22");
  });

  test.for([
    ["that is declared, before reading it", { "content-length": 40 * 2 ** 20 + 1 }, {}],
    ["that is not declared, before its end", {}, { maxAdmissionBytes: 1000 }],
  ])("refuse a size over the limit %s", async ([, headers, options]) => {
    const { open } = await serve(undefined, options);
    const call = open(VALIDATE, { headers: { "content-type": "application/json", ...headers } });
    call.on("error", () => {}).write(" ".repeat(1001));
    expect((await answerTo(call)).code).toBe(413);
    call.destroy();
  });

  test("are counted, also when the caller leaves half way", async () => {
    const { send, open, registry } = await serve(({ spec }, { deny }) =>
      spec.no ? deny("no") : spec.run?.(),
    );
    for (const spec of [{}, {}, { no: 1 }, { run: 1 }])
      await send(VALIDATE, admissionReview(widget(spec)));
    const webhook = `webhook="${VALIDATE}"`;
    const shows = (line) => expect.poll(() => registry.metrics(), PATIENCE).toContain(`${line}\n`);
    const call = open(VALIDATE).on("error", () => {});
    call.write("{");
    await shows(`controller_runtime_webhook_requests_in_flight{${webhook}} 1`);
    call.destroy();
    await shows(`controller_runtime_webhook_requests_in_flight{${webhook}} 0`);
    await shows(`controller_runtime_webhook_requests_total{${webhook},code="200"} 4`);
    await shows(`controller_runtime_webhook_latency_seconds_count{${webhook}} 5`);
    for (const [outcome, count] of Object.entries({ allowed: 2, denied: 1, failed: 1 })) {
      await shows(`kubeloom_webhook_reviews_total{${webhook},outcome="${outcome}"} ${count}`);
    }
    await shows("certwatcher_read_certificate_total 1");
    await shows("controller_runtime_webhook_panics_total 1");
  });

  test("are counted from zero, in Go's buckets, by all the servers of one registry", async () => {
    const registry = new Registry();
    const first = await serve(undefined, {}, registry);
    await first.send(VALIDATE, valid);
    const second = await serve(undefined, {}, registry);
    for (const { send } of [first, second]) await send(VALIDATE, valid);
    const text = await registry.metrics();
    for (const line of [
      `requests_total{webhook="${VALIDATE}",code="200"} 3`,
      `latency_seconds_count{webhook="${VALIDATE}"} 3`,
      `requests_total{webhook="${CONVERT}",code="200"} 0`,
      `requests_total{webhook="${CONVERT}",code="500"} 0`,
      `requests_in_flight{webhook="${CONVERT}"} 0`,
      "panics_total 0",
    ])
      expect(text).toContain(`controller_runtime_webhook_${line}\n`);
    expect(text).toContain("certwatcher_read_certificate_total 2\n");
    const bounds = [...text.matchAll(/le="([^+"]+)"/g)].map(([, bound]) => Number(bound));
    expect(bounds).toEqual(exponentialBuckets(10e-9, 10, 12));
  });
});

describe("long reviews", () => {
  const MIB = 2 ** 20;
  const filler = 'é",]}\\'.repeat(10_000);
  const many = (count) =>
    Array.from({ length: count }, (_, n) => widget(filler, { name: `w${n}` }));

  test("hold two objects of 3 MiB with every byte escaped, beside a large integer", async () => {
    const seen = [];
    const { send } = await serve(
      ({ spec }, { previous }) => void seen.push(spec.text.length, previous.spec.n),
    );
    const object = widget({ text: "\0".repeat(3 * MIB), n: 0 });
    const review = admissionReview(object, { operation: "UPDATE", oldObject: object });
    const body = JSON.stringify(review).replaceAll('"n":0', '"n":9007199254740993');
    expect((await send(VALIDATE, body)).json.response.allowed).toBe(true);
    expect(seen).toEqual([3 * MIB, 9007199254740993n]);
  });

  test("are answered before a list has all arrived, in its order", async () => {
    const { open } = await serve();
    const body = Buffer.from(JSON.stringify(conversionReview(many(100))));
    const call = open(CONVERT);
    call.write(body.subarray(0, -1000));
    call.once("response", () => call.end(body.subarray(-1000)));
    const { result, convertedObjects } = (await answerTo(call)).json.response;
    expect(result).toEqual({ status: "Success" });
    expect(
      convertedObjects.map(({ metadata, spec }) => spec === filler + filler && metadata.name),
    ).toEqual(many(100).map(({ metadata }) => metadata.name));
  });

  test.for([
    ['Widget "bad"', [widget({}, { name: "bad" })], {}],
    ["must be a list of objects", [null], {}],
    ["The body is over", many(30), { maxConversionBytes: 10 * MIB }],
  ])("fail when the answer has begun: %s", async ([message, last, options]) => {
    const { open } = await serve(undefined, options);
    const call = open(CONVERT).on("error", () => {});
    call.write(JSON.stringify(conversionReview([...many(100), ...last])));
    const { result } = (await answerTo(call.end())).json.response;
    expect(result).toEqual({ status: "Failure", message: expect.stringContaining(message) });
  });

  test("are read whole when the list comes first, and refused when one object is too long", async () => {
    const { send } = await serve();
    const { request, ...frame } = conversionReview(many(30));
    expect(
      (await send(CONVERT, { request, ...frame })).json.response.convertedObjects,
    ).toHaveLength(30);
    const agent = new Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    const huge = conversionReview([widget("a".repeat(21 * MIB))]);
    expect((await send(CONVERT, huge, { agent })).code).toBe(413);
  });

  test("take turns, let short ones pass, and give way when their caller leaves", async () => {
    const { open, send, registry } = await serve();
    const inFlight = (count) =>
      expect
        .poll(() => registry.metrics(), PATIENCE)
        .toContain(`in_flight{webhook="${VALIDATE}"} ${count}`);
    const headers = { "content-type": "application/json", "content-length": 40 * MIB };
    const stalled = [];
    for (const count of [1, 2]) {
      stalled.push(open(VALIDATE, { headers }).on("error", () => {}));
      stalled.at(-1).write(" ".repeat(2 * MIB));
      await inFlight(count);
    }
    expect((await send(VALIDATE, valid)).code).toBe(200);
    const waiting = send(VALIDATE, admissionReview(widget("a".repeat(30 * MIB))));
    await inFlight(3);
    for (const call of stalled) call.destroy();
    expect((await waiting).json.response.allowed).toBe(true);
    await inFlight(0);
  });
});

describe("certificates", () => {
  const serialOf = ({ cert }) => new X509Certificate(cert).serialNumber;

  test("are kept while the files disagree, and replaced once they agree", async () => {
    const { port, folder, lines } = await serve();
    const next = await ca.issueServer();
    folder.write("tls.crt", next.cert);
    await vi.waitFor(() => expect(lines.at(-1).err.message).toContain("not the key of"), PATIENCE);
    expect(await servedSerial(port, ca.cert)).toBe(serialOf(keyPair));
    mountKeyPair(folder.path, next);
    await expect.poll(() => servedSerial(port, ca.cert), PATIENCE).toBe(serialOf(next));
  });

  test.for([
    ["tls.crt holds no PEM certificate", (folder) => folder.write("tls.crt", "")],
    ["tls.key holds no unencrypted PEM key", (folder) => folder.write("tls.key", keyPair.cert)],
    ["no such file", (folder) => folder.remove()],
  ])("that are unusable stop the start: %s", async ([message, spoil]) => {
    const folder = certificates();
    spoil(folder);
    const server = new WebhookServer(new Webhooks(), { host, port: 0, certDir: folder.path });
    await expect(server.run(AbortSignal.abort())).rejects.toThrow(message);
    await expect(server.listening()).rejects.toThrow(folder.path);
    expect(server.isReady()).toBe(false);
  });

  test("are demanded of clients when clientCaFile is given", async () => {
    const clientCaFile = certificates().write("ca.crt", ca.cert);
    const { send } = await serve(undefined, { clientCaFile });
    const stranger = await (await createCertificateAuthority("other")).issueClient("apiserver");
    await expect(send(VALIDATE, valid)).rejects.toThrow();
    await expect(send(VALIDATE, valid, stranger)).rejects.toThrow();
    expect((await send(VALIDATE, valid, await ca.issueClient("apiserver"))).code).toBe(200);
  });
});

describe("the server", () => {
  test("says when its port is taken", async () => {
    const { port, folder } = await serve();
    const second = new WebhookServer(new Webhooks(), { host, port, certDir: folder.path });
    await expect(second.run(AbortSignal.abort())).rejects.toThrow(/cannot listen.*EADDRINUSE/);
  });

  test("takes a large request that follows a large answer at once", async () => {
    const { port } = await serve(async ({ spec }, { warn }) => {
      warn(spec);
      // Stands for other reviews, which keep the server from noticing that the answer has gone out.
      const answered = setImmediate();
      void setImmediate().then(() =>
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30),
      );
      await answered;
    });
    const body = JSON.stringify(admissionReview(widget("x".repeat(100_000))));
    const client = promisify(execFile)(process.execPath, [
      join(import.meta.dirname, "fixtures/eager-client.mjs"),
    ]);
    client.child.stdin.end(
      JSON.stringify({ host, port, ca: ca.cert, path: VALIDATE, body, times: 20 }),
    );
    expect((await client).stdout).toBe("200\n".repeat(20));
  });

  test("finishes the reviews in flight, and is not held up by idle or silent connections", async () => {
    let release;
    const { send, stop, port } = await serve(({ spec }) =>
      spec.wait ? new Promise((go) => (release = go)) : undefined,
    );
    await send(VALIDATE, valid, { agent: new Agent({ keepAlive: true }) });
    await once(
      connect(port, host).on("error", () => {}),
      "connect",
    );
    const slow = send(VALIDATE, admissionReview(widget({ wait: true })), {
      agent: new Agent({ keepAlive: true }),
    });
    await vi.waitFor(() => expect(release).toBeDefined(), PATIENCE);

    const stopped = vi.fn();
    void stop().then(stopped);
    await vi.waitFor(() => expect(send(VALIDATE, valid)).rejects.toThrow("ECONNREFUSED"), PATIENCE);
    expect(stopped).not.toHaveBeenCalled();
    release();
    expect(await slow).toMatchObject({
      json: { response: { allowed: true } },
      headers: { connection: "close" },
    });
    await vi.waitFor(() => expect(stopped).toHaveBeenCalled(), PATIENCE);
  });

  test("goes on serving, but is not ready, for the shutdown delay", async () => {
    const { send, stop, server } = await serve(undefined, { shutdownDelayMs: 3_600_000 });
    const readiness = async () => [
      server.isReady(),
      (await send("/readyz", undefined, { method: "GET" })).code,
    ];
    expect(await readiness()).toEqual([true, 200]);

    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const stopped = stop();
    try {
      await vi.waitFor(async () => expect(await readiness()).toEqual([false, 503]), PATIENCE);
      expect((await send(VALIDATE, valid)).json.response.allowed).toBe(true);
    } finally {
      await vi.runAllTimersAsync();
    }
    await stopped;
  });
});
