import type { IncomingMessage, ServerResponse } from "node:http";
import type { Logger } from "../util/logger.js";
import { Admission, type AdmissionResponse } from "./admission.js";
import { convertAll } from "./conversion.js";
import { BadReview } from "./decode.js";
import { openAdmission, openConversion } from "./envelope.js";
import type { Hook } from "./hooks.js";
import type { Counted, Meter } from "./metrics.js";

/** The largest bodies that a server reads. */
export interface BodyLimits {
  /** 7 MiB by default: room for an object and its previous state at the apiserver's own limit. */
  readonly maxAdmissionBytes?: number | undefined;
  /** 256 MiB by default, since a whole list is converted in one request. */
  readonly maxConversionBytes?: number | undefined;
}

/** The answer to a review is JSON. Any other is plain text. */
interface Answer extends Counted {
  readonly body: string;
}

const MIB = 2 ** 20;
/** A shorter answer stays under a socket's high-water mark of 16 KiB, even at 3 bytes a character. */
const LARGE_ANSWER_LENGTH = 5000;
const JSON_TYPE = /^application\/json\s*(;|$)/i;
const TIMEOUT = /[?&]timeout=([1-9]\d*)s(&|$)/;

/** Answers HTTP requests for some webhooks. */
export class Responder {
  /** While this is set, readiness fails and each answer ends its connection. */
  draining = false;
  readonly #hooks: ReadonlyMap<string, Hook>;
  readonly #limits: { readonly [Type in Hook["type"]]: number };
  readonly #logger: Logger;
  readonly #meter: Meter | undefined;

  constructor(hooks: ReadonlyMap<string, Hook>, limits: BodyLimits, logger: Logger, meter?: Meter) {
    const { maxAdmissionBytes = 7 * MIB, maxConversionBytes = 256 * MIB } = limits;
    this.#hooks = hooks;
    this.#limits = { admission: maxAdmissionBytes, conversion: maxConversionBytes };
    this.#logger = logger;
    this.#meter = meter;
  }

  /** Answers one request. It never rejects. */
  async respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = request.url ?? "";
    const query = url.indexOf("?");
    const path = query < 0 ? url : url.slice(0, query);
    const hook = this.#hooks.get(path);
    if (!hook) return this.#send(response, this.#probe(path));

    const count = this.#meter?.(path);
    let answer: Answer;
    try {
      if (request.method !== "POST") throw new BadReview(405, "A review must be a POST");
      if (!JSON_TYPE.test(request.headers["content-type"] ?? "")) {
        throw new BadReview(415, "A review's Content-Type must be application/json");
      }
      const text = await readBody(request, this.#limits[hook.type]);
      const pending = this.#review(hook, text, url);
      answer = pending instanceof Promise ? await pending : pending;
    } catch (error) {
      answer = this.#refusal(hook, error);
    }
    this.#send(response, answer);
    count?.(answer);
  }

  #probe(path: string): Answer {
    if (path === "/readyz" && this.draining) return { code: 503, body: "Shutting down\n" };
    if (path === "/readyz" || path === "/healthz") return { code: 200, body: "ok\n" };
    return { code: 404, body: "No webhook has this path. Is the configuration up to date?\n" };
  }

  #review(hook: Hook, text: string, url: string): Answer | Promise<Answer> {
    if (hook.type === "conversion") {
      const { request, wrap } = openConversion(text);
      return convertAll(hook, request, this.#logger).then(({ converted, response }) => ({
        code: 200,
        body: wrap(response),
        outcome: converted ? "converted" : "failed",
      }));
    }
    const { request, wrap } = openAdmission(text);
    const answer = (response: AdmissionResponse): Answer => ({
      code: 200,
      body: wrap(JSON.stringify(response)),
      outcome: response.allowed
        ? "allowed"
        : (response.status?.code ?? 0) < 500
          ? "denied"
          : "failed",
      threw: response.status?.code === 500,
    });
    const timeoutSeconds = Number(TIMEOUT.exec(url)?.[1] ?? Infinity);
    const decision = new Admission(hook, request, this.#logger).decide(timeoutSeconds);
    return decision instanceof Promise ? decision.then(answer) : answer(decision);
  }

  #refusal({ name: webhook }: Hook, err: unknown): Answer {
    if (err instanceof BadReview) {
      this.#logger.warn({ webhook, code: err.code }, err.message);
      return { code: err.code, body: `${err.message}\n` };
    }
    this.#logger.error({ webhook, err }, "Could not answer a review");
    return { code: 500, body: "Could not answer the review; see the webhook's log\n" };
  }

  #send(response: ServerResponse, { code, body, outcome }: Answer): void {
    if (this.draining) response.setHeader("connection", "close");
    if (code === 405) response.setHeader("allow", "POST");
    const large = body.length > LARGE_ANSWER_LENGTH && Buffer.from(body);
    response.writeHead(code, {
      "content-type": outcome ? "application/json" : "text/plain; charset=utf-8",
      "content-length": large ? large.length + 1 : Buffer.byteLength(body),
    });
    // Node resets a TLS connection ("Parse Error: Paused") if a large request arrives before it
    // has noticed that a large answer went out. The client waits for this last byte, and so for that.
    if (large) response.write(large, () => response.end("\n"));
    else response.end(body);
  }
}

/**
 * Listens for events, since an async iterator is slower and would destroy the connection on a
 * refusal. Past the limit the rest is thrown away, which lets the sender read the answer.
 */
function readBody(request: IncomingMessage, maxBytes: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new BadReview(413, `The body is over ${maxBytes} bytes`));
    if (Number(request.headers["content-length"]) > maxBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) return chunks.push(chunk);
      request.removeAllListeners("data");
      chunks.length = 0;
      return refuse();
    });
    request.on("end", () => {
      resolve((chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString());
      chunks.length = 0;
    });
    request.on("error", () => reject(new BadReview(400, "The body was cut short")));
  });
}
