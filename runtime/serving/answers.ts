import { createHash } from "node:crypto";
import { Refusal } from "./refusal.js";

const MAX_ANSWERS = 4096;
const MAX_OPEN_QUESTIONS = 256;

/** Remembers for a short time what the cluster answered, and asks each question once at a time. */
export class Answers<T> {
  readonly #keepMs: (answer: T) => number;
  /** By digest, so that no token is kept and every key is short. The oldest comes first. */
  readonly #known = new Map<string, { readonly answer: T; readonly until: number }>();
  readonly #open = new Map<string, Promise<T>>();

  constructor(keepMs: (answer: T) => number) {
    this.#keepMs = keepMs;
  }

  /** A failure to `ask` is not remembered, and an outdated answer never stands in for it. */
  async get(question: string, ask: () => Promise<T>): Promise<T> {
    const key = createHash("sha256").update(question).digest("base64");
    const known = this.#known.get(key);
    if (known && performance.now() < known.until) return known.answer;
    this.#known.delete(key);
    const open = this.#open.get(key);
    if (open) return open;
    if (this.#open.size >= MAX_OPEN_QUESTIONS)
      throw new Refusal(429, "Too many requests are waiting for their checks");

    const askedAt = performance.now();
    const pending = ask();
    this.#open.set(key, pending);
    const answer = await pending.finally(() => this.#open.delete(key));
    if (this.#known.size >= MAX_ANSWERS) this.#known.delete(this.#known.keys().next().value ?? "");
    this.#known.set(key, { answer, until: askedAt + this.#keepMs(answer) });
    return answer;
  }
}
