import { execFile } from "node:child_process";
import { constants } from "node:http2";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { ConnectionError } from "kubeloom";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../support/loopback.js";
import { root } from "../support/paths.js";
import { get, PROTOCOLS, refuse, standIn } from "./stand-in.js";

const post = { method: "POST", path: "/x", body: { a: "é🙂" } };

describe.for(PROTOCOLS)("over %s", (protocol) => {
  const serve = (handle) => standIn(handle, { protocol });

  test("requests share a connection, and keep the server's path prefix", async () => {
    const server = await serve();
    const connection = await server.open({
      cluster: { server: `${server.url}/k8s/c-1/` },
      user: { token: "t" },
    });
    await connection.request({ ...post, query: { q: "a&b=c", many: ["1", "2"], none: undefined } });
    const dials = server.accepted();
    await connection.request(get);
    expect(server.accepted()).toBe(dials);
    expect(server.requests[0]).toMatchObject({
      url: "/k8s/c-1/x?q=a%26b%3Dc&many=1&many=2",
      body: '{"a":"é🙂"}',
      headers: { authorization: "Bearer t", "user-agent": "kubeloom" },
    });
  });

  test("a malformed header or path is refused unquoted, and disturbs no other request", async () => {
    let finish;
    const server = await serve((_request, response) => {
      response.write("a");
      finish = () => response.end("b");
    });
    const connection = await server.open();
    const bystander = await connection.stream(get);
    for (const fault of [
      { headers: { authorization: "Bearer hidden\n" } },
      { headers: { x: ["fine", " hidden"] } },
      { headers: { x: "hidden\u010a" } },
      { headers: { "Bearer hidden": "" } },
      { headers: { ":path": "hidden" } },
      { path: "hidden" },
      { path: "/hidden\n" },
      { path: "/a hidden" },
    ]) {
      await expect(connection.request({ ...post, ...fault })).rejects.toMatchObject({
        name: "TypeError",
        message: expect.not.stringContaining("hidden"),
      });
    }
    finish();
    expect([await text(bystander), server.requests.length]).toEqual(["ab", 1]);
  });

  test("a read is repeated after a broken connection, even in mid-body, and a write is not", async () => {
    const server = await serve((_request, response, count) =>
      count === 2
        ? response.end('{"whole":true}')
        : response.write('{"who', () => setImmediate(server.drop)),
    );
    const connection = await server.open();
    expect(await connection.request(get)).toEqual({ whole: true });
    await expect(connection.request(post)).rejects.toMatchObject({
      name: "ConnectionError",
      mayHaveArrived: true,
    });
    expect(server.requests.map(({ method }) => method)).toEqual(["GET", "GET", "POST"]);
  });

  test("a stream that is cut off fails, after what did arrive", async () => {
    const server = await serve((_request, response) => response.write("part"));
    const chunks = (await (await server.open()).stream(get))[Symbol.asyncIterator]();
    expect(String((await chunks.next()).value)).toBe("part");
    server.drop();
    await expect(chunks.next()).rejects.toBeInstanceOf(ConnectionError);
  });

  test("a request times out, with its headers late or its body", async () => {
    const server = await serve(
      (request, response) => request.url === "/body" && response.write("{"),
    );
    const connection = await server.open({ timeoutMs: 200 });
    for (const path of ["/headers", "/body"]) {
      await expect(connection.request({ path })).rejects.toMatchObject({
        name: "TimeoutError",
        message: `GET ${path}: no answer within 200 ms`,
      });
    }
  });

  test("an abort rejects with its own reason, and the server hears of it", async () => {
    const abort = new AbortController();
    const closed = vi.fn();
    const server = await serve(
      (_request, response) => (response.on("close", closed), abort.abort("why")),
    );
    await expect((await server.open()).request({ ...get, signal: abort.signal })).rejects.toBe(
      "why",
    );
    await expect.poll(() => closed).toHaveBeenCalled();
  });

  test("closing fails what is in flight, and refuses what comes later", async () => {
    const server = await serve(() => void connection.close());
    const connection = await server.open();
    await expect(connection.request(post)).rejects.toThrow();
    await expect(connection.request(get)).rejects.toThrow("The connection is closed");
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  test("a large body reaches a slow reader whole", async () => {
    const body = "0123456789".repeat(800_000);
    const server = await serve((_request, response) => response.end(body));
    const stream = await (await server.open()).stream(get);
    await new Promise((resolve) => setTimeout(resolve, 50));
    expect((await text(stream)) === body).toBe(true);
  });

  test("an idle connection does not keep the process alive, and a busy one does", async () => {
    const server = await serve((_request, response) =>
      setTimeout(() => response.end('"late"'), 200),
    );
    const program = `import { connect } from "kubeloom";
      const connection = await connect({ kubeconfig: process.argv[1] });
      await connection.request({ path: "/x", timeoutMs: Infinity });
      for await (const chunk of await connection.stream({ path: "/x" })) console.log(String(chunk));
      setTimeout(() => process.exit(3), 2500).unref();`;
    const flags = ["--input-type=module", "-e", program, server.folder.kubeconfig(server.cluster)];
    const { stdout } = await promisify(execFile)(`${root}hack/run`, flags, { cwd: root });
    expect(stdout).toBe('"late"\n');
  });
});

describe("Retry-After", () => {
  test.for([
    { code: 429, request: post, after: "0", sent: 2 },
    { code: 503, request: get, after: "0", sent: 2 },
    { code: 504, request: post, after: "0", sent: 1 },
    { code: 429, request: get, after: undefined, sent: 1 },
    { code: 500, request: get, after: undefined, sent: 1 },
    { code: 429, request: get, after: "Wed, 21 Oct 2015 07:28:00 GMT", sent: 1 },
    { code: 429, request: get, after: "3600", sent: 1 },
    { code: 403, request: get, after: "0", sent: 1 },
  ])(
    "$after on a $code to a $request.method means $sent request(s)",
    async ({ code, request, after, sent }) => {
      const server = await standIn((_request, response, count) =>
        count > 1 ? response.end("200") : refuse(response, code, after && { "retry-after": after }),
      );
      const outcome = await (await server.open()).request(request).catch((error) => error.code);
      expect([outcome, server.requests.length]).toEqual([sent === 1 ? code : 200, sent]);
    },
  );

  test("is waited out", async () => {
    const times = [];
    const server = await standIn((_request, response) =>
      times.push(performance.now()) > 1
        ? response.end("{}")
        : refuse(response, 429, { "retry-after": "1" }),
    );
    await (await server.open()).request(get);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });
});

describe("HTTP/2", () => {
  test("opens more connections at the stream limit, so streams never starve requests", async () => {
    const server = await standIn(
      (request, response) => (request.url === "/x" ? response.end("{}") : response.write("open")),
      {
        settings: { maxConcurrentStreams: 100 },
      },
    );
    const connection = await server.open();
    await Promise.all(Array.from({ length: 1000 }, () => connection.stream({ path: "/watch" })));
    await connection.request(get);
    expect(server.accepted()).toBe(11);
  });

  test("a cancelled stream gives its place back, even with unread data", async () => {
    const server = await standIn((_request, response) => response.write("x".repeat(600_000)), {
      settings: { maxConcurrentStreams: 4 },
    });
    const connection = await server.open();
    for (let round = 0; round < 20; round++) {
      const chunks = (await connection.stream(get))[Symbol.asyncIterator]();
      await new Promise((resolve) => setTimeout(resolve, 10));
      await chunks.return();
    }
    expect(server.accepted()).toBe(1);
  });

  test("after GOAWAY, open streams finish and no write is lost or doubled", async () => {
    let held;
    const server = await standIn((request, response, count) => {
      if (request.url === "/held") return (held = response).write("begun, ");
      const { session } = request.stream;
      response.end("{}");
      if (count % 20 === 0) session?.close();
    });
    const connection = await server.open();
    const stream = await connection.stream({ path: "/held" });
    await Promise.all(
      Array.from({ length: 8 }, async (_, worker) => {
        for (let index = 0; index < 25; index++)
          await connection.request({ ...post, body: [worker, index] });
      }),
    );
    held.end("ended");
    expect(await text(stream)).toBe("begun, ended");
    expect(new Set(server.requests.map(({ body }) => body)).size).toBe(201);
    expect(server.requests).toHaveLength(201);
    expect(server.accepted()).toBeGreaterThan(3);
  });

  test.for([
    { name: "refused", code: constants.NGHTTP2_REFUSED_STREAM, sent: 2 },
    { name: "failed", code: constants.NGHTTP2_INTERNAL_ERROR, sent: 1 },
    { name: "cancelled", code: constants.NGHTTP2_CANCEL, sent: 1 },
  ])("a write whose stream the server $name is sent $sent time(s)", async ({ code, sent }) => {
    const server = await standIn((request, response, count) =>
      count > 1 ? response.end("{}") : request.stream.close(code),
    );
    const outcome = await (await server.open()).request(post).catch((error) => error.name);
    expect([outcome, server.requests.length]).toEqual([sent === 2 ? {} : "ConnectionError", sent]);
  });

  test("a busy event loop is no reason to drop a quiet connection", async () => {
    let held;
    const server = await standIn((_request, response) => (held = response).write("a"));
    const stream = await (await server.open({ healthCheckMs: 240 })).stream(get);
    for (let round = 0; round < 12; round++) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, round % 4 === 0 ? 400 : 0);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    held.end("b");
    expect(await text(stream)).toBe("ab");
  });
});

test("a refused connection is reported at once, as a write that did not arrive", async () => {
  const server = await standIn();
  const connection = await server.open();
  server.close();
  await expect(connection.request(post)).rejects.toMatchObject({
    message: expect.stringMatching(/^POST \/x: cannot connect to 127.0.0.1:\d+: .*ECONNREFUSED/),
    mayHaveArrived: false,
  });
});

test("a handshake that hangs counts against the request's time", async () => {
  const mute = await listen(createServer());
  onTestFinished(mute.close);
  const connection = await (
    await standIn()
  ).open({ cluster: { server: `https://127.0.0.1:${mute.port}` } });
  await expect(connection.request({ ...get, timeoutMs: 100 })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});

test("a redirect is followed on the same server only", async () => {
  const other = await standIn();
  const server = await standIn((request, response) => {
    const location = { "/here": "/x?hash=1", "/away": `${other.url}/x`, "/loop": "/loop" }[
      request.url
    ];
    return location ? refuse(response, 301, { location }) : response.end("1");
  });
  const connection = await server.open({ user: { token: "secret" } });
  expect(await connection.request({ path: "/here" })).toBe(1);
  await expect(connection.request({ path: "/away" })).rejects.toThrow(
    `redirected to ${other.url}/x`,
  );
  await expect(connection.request({ path: "/loop" })).rejects.toMatchObject({ code: 301 });
  expect(other.accepted()).toBe(0);
});

test("each warning is logged once", async () => {
  const warning = ['299 - "old, \\"very\\""', `299 - "${Buffer.from("é").toString("latin1")}"`];
  const server = await standIn((_request, response) =>
    response.writeHead(200, { warning }).end("{}"),
  );
  const connection = await server.open();
  await connection.request(get);
  await connection.with({ fieldManager: "other" }).request(get);
  expect(server.logger.lines.map(({ message }) => message)).toEqual([
    'The apiserver warns: old, "very"',
    "The apiserver warns: é",
  ]);
});

test("a rate limit spaces requests out after its burst", async () => {
  const server = await standIn();
  const connection = await server.open({ rateLimit: { perSecond: 20, burst: 2 } });
  const start = performance.now();
  await Promise.all(Array.from({ length: 8 }, () => connection.request(get)));
  expect(performance.now() - start).toBeGreaterThan(280);
});

test.for([
  { wait: "Retry-After", options: {}, sent: 2 },
  { wait: "a rate limit", options: { rateLimit: { perSecond: 0.001, burst: 1 } }, sent: 1 },
])("closing ends a wait for $wait", { timeout: 20_000 }, async ({ options, sent }) => {
  const server = await standIn((_request, response) =>
    refuse(response, 429, { "retry-after": "1000" }),
  );
  const connection = await server.open({ ...options, timeoutMs: Infinity });
  const onRequest = vi.fn();
  connection.observe({ onRequest });
  const outcomes = Promise.all([get, post].map((each) => connection.request(each).catch(String)));
  await vi.waitFor(() => expect(onRequest).toHaveBeenCalledTimes(sent), 15_000);
  await connection.close();
  expect(await outcomes).toEqual(Array(2).fill("Error: The connection is closed"));
});

test("middleware and observers see every attempt, and a derived connection obeys every signal above it", async () => {
  const server = await standIn((_request, response, count) =>
    count > 1 ? response.end("{}") : refuse(response, 429, { "retry-after": "0" }),
  );
  const seen = [];
  const tag = (name) => (request, next) => (seen.push(name), next(request));
  const outer = new AbortController();
  const connection = await server.open({ middleware: [tag("base")], signal: outer.signal });
  connection.observe({ onRequest: ({ status }) => seen.push(status) });
  const derived = connection.with({
    middleware: [tag("derived")],
    signal: new AbortController().signal,
  });
  await derived.request(get);
  expect(seen).toEqual(["derived", "base", 429, "derived", "base", 200]);
  outer.abort("stop");
  await expect(derived.request(get)).rejects.toBe("stop");
});

test("an answer that is not JSON is not quoted", async () => {
  const server = await standIn((_request, response) => response.end('{"password": hunter2'));
  const error = await (await server.open()).request(get).catch((each) => each);
  expect(error.message).toBe("The answer to GET /x is not valid JSON (20 characters)");
});
