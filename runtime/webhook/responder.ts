import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { finished } from "node:stream";
import type { Logger } from "../util/logger.js";
import { startTimer } from "../util/signals.js";
import { Admission, type AdmissionResponse } from "./admission.js";
import { Body, MIB } from "../serving/body.js";
import type { Service } from "../serving/https-server.js";
import { Refusal } from "../serving/refusal.js";
import { Budget } from "../serving/budget.js";
import { answerConversion } from "./conversion-answer.js";
import { BadReview } from "./decode.js";
import { openAdmission } from "./envelope.js";
import type { AdmissionHook, ConversionHook, Hook } from "./hooks.js";
import { REQUEST_TIMEOUT_MS } from "../serving/listener.js";
import type { Counted, Meter } from "./metrics.js";
import { MAX_PART_BYTES, splitReview } from "./split-review.js";

/** The largest bodies that a server reads. */
export interface BodyLimits {
  /** 40 MiB by default: an object and its previous state, each of 3 MiB with every byte escaped to six. */
  readonly maxAdmissionBytes?: number | undefined;
  /** 8 GiB by default, the most that etcd is meant to hold. A long list is converted as it arrives. */
  readonly maxConversionBytes?: number | undefined;
}

/** The answer to a review is JSON. Any other is plain text. */
interface Answer extends Counted {
  readonly body: string;
}

/** How much of the long reviews of each type is worked on at once. */
const BUDGET_BYTES = 64 * MIB;
/** A shorter answer stays under a socket's high-water mark of 16 KiB, even at 3 bytes a character. */
const LARGE_ANSWER_LENGTH = 5000;
const JSON_TYPE = /^application\/json\s*(;|$)/i;
const TIMEOUT = /[?&]timeout=([1-9]\d*)s(&|$)/;

/** Answers HTTP requests for some webhooks. */
export class Responder implements Service {
  draining = false;
  readonly #hooks: ReadonlyMap<string, Hook>;
  readonly #limits: { readonly [Type in Hook["type"]]: number };
  /** One each, since an admission handler may wait for a request that needs a conversion. */
  readonly #budgets = { admission: new Budget(BUDGET_BYTES), conversion: new Budget(BUDGET_BYTES) };
  readonly #logger: Logger;
  readonly #meter: Meter | undefined;

  constructor(hooks: ReadonlyMap<string, Hook>, limits: BodyLimits, logger: Logger, meter?: Meter) {
    const { maxAdmissionBytes = 40 * MIB, maxConversionBytes = 8192 * MIB } = limits;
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
      const body = new Body(request, this.#limits[hook.type]);
      const text = await body.readIfShort();
      let pending: Answer | Promise<Answer>;
      if (text === undefined) pending = this.#reviewLong(hook, body, url, response);
      else if (hook.type === "admission") pending = this.#admit(hook, text, url);
      else pending = this.#convert(hook, [text], response);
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

  #reviewLong(hook: Hook, body: Body, url: string, response: ServerResponse): Promise<Answer> {
    const budget = this.#budgets[hook.type];
    if (hook.type === "admission")
      return budget.spend(body.mostBytes, async () => this.#admit(hook, await body.text(), url));
    return budget.spend(Math.min(body.mostBytes, MAX_PART_BYTES), () =>
      this.#convert(hook, splitReview(body.chunks()), response),
    );
  }

  async #convert(
    hook: ConversionHook,
    parts: AsyncIterable<string> | Iterable<string>,
    response: ServerResponse,
  ): Promise<Answer> {
    const send = (text: string): Promise<void> => this.#sendPart(response, text);
    const { converted, rest } = await answerConversion(hook, parts, send, this.#logger);
    return { code: 200, body: rest, outcome: converted ? "converted" : "failed" };
  }

  #admit(hook: AdmissionHook, text: string, url: string): Answer | Promise<Answer> {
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
    if (err instanceof Refusal) {
      this.#logger.warn({ webhook, code: err.code }, err.message);
      return { code: err.code, body: `${err.message}\n` };
    }
    this.#logger.error({ webhook, err }, "Could not answer a review");
    return { code: 500, body: "Could not answer the review; see the webhook's log\n" };
  }

  /** Sends the next piece of a long answer, and waits until it has left or the caller has. */
  #sendPart(response: ServerResponse, text: string): Promise<void> {
    if (!response.headersSent) this.#begin(response, 200, { "content-type": "application/json" });
    return new Promise((resolve) => {
      if (response.destroyed) return resolve();
      // A caller that stops reading must not keep its share of the budget.
      const cancel = startTimer(REQUEST_TIMEOUT_MS, () => response.destroy());
      const done = (): void => {
        cancel();
        response.off("close", done);
        resolve();
      };
      response.on("close", done).write(text, done);
    });
  }

  #begin(response: ServerResponse, code: number, headers: OutgoingHttpHeaders): void {
    if (this.draining) response.setHeader("connection", "close");
    if (code === 405) response.setHeader("allow", "POST");
    response.writeHead(code, headers);
  }

  #send(response: ServerResponse, { code, body, outcome }: Answer): void {
    if (response.headersSent) {
      // To close the connection with some of the request unread would reset it, and lose the answer.
      if (outcome) finished(response.req, () => response.end(body));
      else response.destroy();
      return;
    }
    const large = body.length > LARGE_ANSWER_LENGTH && Buffer.from(body);
    this.#begin(response, code, {
      "content-type": outcome ? "application/json" : "text/plain; charset=utf-8",
      "content-length": large ? large.length + 1 : Buffer.byteLength(body),
    });
    // Node resets a TLS connection ("Parse Error: Paused") if a large request arrives before it
    // has noticed that a large answer went out. The client waits for this last byte, and so for that.
    if (large) response.write(large, () => response.end("\n"));
    else response.end(body);
  }
}
