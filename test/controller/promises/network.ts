import { ConnectionError } from "kubeloom";

function answer(code, reason) {
  const status = { kind: "Status", status: "Failure", code, reason, message: `made ${reason}` };
  async function* body() {
    yield Buffer.from(JSON.stringify(status));
  }
  return { status: code, headers: { "content-type": "application/json" }, body: body() };
}

/** The way between an operator and its server, on which a test makes trouble. Kinds go by their plurals. */
export class Network {
  /** Every request that was not a read. */
  writes = [];
  #streams = new Set();
  #failing = new Map();
  #held = new Map();
  #expired = new Set();
  #losses = [];
  #late = [];

  /** Lists and watches of a kind fail, until the result is called. */
  fail(plural, code = 403, reason = "Forbidden") {
    this.#failing.set(plural, [code, reason]);
    this.#cut(plural);
    return () => this.#failing.delete(plural);
  }

  /** A kind's watch seems healthy and delivers nothing. The result lets it go on, or makes it list anew. */
  hold(plural) {
    let open;
    if (!this.#held.has(plural))
      this.#held.set(plural, Object.assign(new Promise((resolve) => (open = resolve)), { open }));
    return ({ relist = false } = {}) => {
      if (relist) {
        this.#expired.add(plural);
        this.#cut(plural);
      }
      this.#held.get(plural)?.open();
      this.#held.delete(plural);
    };
  }

  /** The next write to a kind is made and its answer lost. Given `arrival`, it is made only then. */
  loseAnswer(plural, arrival) {
    this.#losses.push({ plural, arrival });
  }

  /** Resolves when no write is still on its way. */
  async drained() {
    await Promise.all(this.#late);
  }

  heal() {
    this.#failing.clear();
    this.#losses.length = 0;
    for (const plural of this.#held.keys()) this.hold(plural)();
  }

  middleware = async (request, next) => {
    const { verb, resource: plural } = request;
    if (plural === "leases") return next(request);
    if (request.method !== "GET") return this.#write(request, next);
    if (verb === "get") return next(request);
    if (this.#failing.has(plural)) return answer(...this.#failing.get(plural));
    if (verb !== "watch") return next(request);
    const resumes = /[?&]resourceVersion=/.test(request.path);
    if (resumes && this.#expired.delete(plural)) return answer(410, "Expired");
    const stream = { plural, cut: new AbortController() };
    const signal = AbortSignal.any([request.signal, stream.cut.signal]);
    this.#streams.add(stream);
    const response = await next({ ...request, signal });
    return { ...response, body: this.#relay(stream, response.body, signal) };
  };

  async *#relay(stream, body, signal) {
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve));
    try {
      for await (const chunk of body) {
        if (this.#held.has(stream.plural))
          await Promise.race([this.#held.get(stream.plural), ended]);
        signal.throwIfAborted();
        yield chunk;
      }
    } catch (error) {
      if (!stream.cut.signal.aborted) throw error;
    } finally {
      this.#streams.delete(stream);
    }
  }

  async #write(request, next) {
    if (request.resource !== "events" && request.resource !== "leases") this.writes.push(request);
    const at = this.#losses.findIndex(({ plural }) => plural === request.resource);
    if (at < 0) return next(request);
    const [{ arrival }] = this.#losses.splice(at, 1);
    const deliver = async () => {
      for await (const _ of (await next({ ...request, signal: undefined })).body);
    };
    if (arrival) this.#late.push(arrival.then(deliver).catch(() => {}));
    else await deliver();
    throw new ConnectionError("A write", new Error("the answer was lost"), true);
  }

  #cut(plural) {
    for (const stream of this.#streams) if (stream.plural === plural) stream.cut.abort();
  }
}
