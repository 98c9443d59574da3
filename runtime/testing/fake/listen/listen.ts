import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { MAX_BODY_BYTES } from "../../../apiserver/request.js";
import { respond, respondWithFailure } from "../../../apiserver/response.js";
import { StatusError, tooLarge } from "../../../apiserver/status.js";
import type { HttpRequest, HttpResponse, Send } from "../../../transport/transport.js";
import { createLogger } from "../../../util/logger.js";
import { LinkedAbort, onAbort } from "../../../util/signals.js";
import { Listener } from "../../../serving/listener.js";
import { createCertificateAuthority } from "../../envtest/certificates.js";
import { kubeconfigText } from "../../envtest/credentials.js";
import { Sandbox } from "../../envtest/sandbox.js";
import type { FakeListener } from "./options.js";
import { PROTOBUF, protobufToJson } from "./protobuf.js";

const HOST = "127.0.0.1";
const METHOD = /^(GET|POST|PUT|PATCH|DELETE)$/;
const OPENAPI_V2 = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Serves `send` on loopback until `closed` aborts. It uses TLS, without which kubectl sends no token. */
export async function listen(send: Send, port: number, closed: AbortSignal): Promise<FakeListener> {
  const logger = createLogger();
  const token = randomBytes(24).toString("hex");
  const expected = digest(`Bearer ${token}`);
  const ca = await createCertificateAuthority();
  const credentials = await ca.issueServer();
  const closing = new LinkedAbort(closed);

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const gone = new LinkedAbort(closing.signal);
    response.on("close", () => gone.abort(new Error("The client has gone")));
    onAbort(gone.signal, () => void (response.writableFinished || response.destroy()));
    try {
      const isKnown = timingSafeEqual(digest(request.headers.authorization ?? ""), expected);
      const { status, headers, body } = isKnown
        ? await answer(request, send, gone.signal)
        : respondWithFailure(new StatusError(401, "Unauthorized", "Unauthorized"));
      // A watch may have nothing more to say for a long time.
      response.writeHead(status, headers as OutgoingHttpHeaders).flushHeaders();
      await pipeline(body, response);
    } catch (err) {
      if (!gone.signal.aborted && !response.destroyed)
        logger.warn({ err, path: request.url }, "The fake gave no answer to a request");
      response.destroy();
    } finally {
      gone.unlink();
    }
  }

  const listener = new Listener(credentials, (request, response) => void handle(request, response));
  const sandbox = new Sandbox();
  let ended: Promise<unknown> | undefined;
  async function close(): Promise<void> {
    closing.abort(new Error("The fake has stopped listening"));
    closing.unlink();
    await (ended ??= Promise.all([listener.close(), sandbox.close()]));
  }
  try {
    const url = `https://${HOST}:${await listener.listen(port, HOST, logger)}`;
    const kubeconfigPath = sandbox.write("kubeconfig", kubeconfigText(url, ca.cert, { token }));
    closed.throwIfAborted();
    return { kubeconfigPath, url, token, ca: ca.cert, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function answer(
  request: IncomingMessage,
  send: Send,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { method = "", url: path = "" } = request;
  const { authorization: _token, ...headers } = request.headers;
  // kubectl checks a List against this before it sends the items, which the server checks anyway.
  if (/^\/openapi\/v2\b/.test(path) && headers.accept?.includes("proto-openapi"))
    return respond(200, "", { "content-type": OPENAPI_V2 });
  let body: Buffer | undefined;
  try {
    if (!METHOD.test(method))
      throw new StatusError(405, "MethodNotAllowed", `the server does not allow ${method}`);
    body = await bodyOf(request);
    if (body && headers["content-type"]?.startsWith(PROTOBUF)) {
      body = protobufToJson(body);
      headers["content-type"] = "application/json";
    }
  } catch (error) {
    if (error instanceof StatusError) return respondWithFailure(error);
    throw error;
  }
  return send({ method: method as HttpRequest["method"], path, headers, body, signal });
}

/** A body that is too long is read to its end and not kept, so that the client gets the answer. */
async function bodyOf(request: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request as AsyncIterable<Buffer>)
    if ((length += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
  if (length > MAX_BODY_BYTES) throw tooLarge(MAX_BODY_BYTES);
  return length > 0 ? Buffer.concat(chunks) : undefined;
}
