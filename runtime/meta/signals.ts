/**
 * One abort listener per signal, fanned out from here. Adding a listener to an EventTarget costs
 * time in proportion to those it has, and warns past ten; a shutdown signal can have thousands.
 */
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

const nothing = (): void => {};

/** Calls `react` when `signal` aborts, or now if it has. Returns the function that unlinks it. */
export function onAbort(signal: AbortSignal | undefined, react: () => void): () => void {
  if (!signal) return nothing;
  if (signal.aborted) {
    react();
    return nothing;
  }
  let reactions = waiting.get(signal);
  if (!reactions) {
    const all = (reactions = new Set());
    waiting.set(signal, all);
    signal.addEventListener("abort", () => all.forEach((each) => each()), { once: true });
  }
  const entry = (): void => react();
  reactions.add(entry);
  return () => void reactions.delete(entry);
}

/** An `AbortController` that also aborts with its parents, until it is unlinked. */
export class LinkedAbort extends AbortController {
  readonly #undo: (() => void)[];

  constructor(...parents: (AbortSignal | undefined)[]) {
    super();
    this.#undo = parents.map((parent) => onAbort(parent, () => this.abort(parent?.reason)));
  }

  /** Aborts with a `TimeoutError` after `ms`, unless unlinked first. */
  abortAfter(ms: number, message: string): this {
    this.#undo.push(startTimer(ms, () => this.abort(timeoutError(message))));
    return this;
  }

  /** Lets go of the parents and timers. Call it when the work ends. */
  unlink(): void {
    for (const undo of this.#undo) undo();
  }
}

/** The error of a deadline that passed, as `AbortSignal.timeout` makes it. */
export function timeoutError(message: string): Error {
  return new DOMException(message, "TimeoutError");
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** `setTimeout` for any delay, infinite ones too. Returns the function that cancels it. */
export function startTimer(ms: number, fire: () => void, { keepAlive = true } = {}): () => void {
  let timer: NodeJS.Timeout;
  const arm = (left: number): void => {
    timer =
      left > LONGEST_TIMER_MS
        ? setTimeout(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
        : setTimeout(fire, left);
    if (!keepAlive) timer.unref();
  };
  arm(Math.max(ms, 0));
  return () => clearTimeout(timer);
}

/** Waits `ms`, or rejects with the signal's reason. It obeys fake timers. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let cancel = nothing;
  try {
    await abortable(new Promise<void>((resolve) => (cancel = startTimer(ms, resolve))), signal);
  } finally {
    cancel();
  }
}

/** Settles as `promise` does, or rejects with the signal's reason if that comes first. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const unlink = onAbort(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(unlink);
  });
}

/** Resolves when `signal` aborts. */
export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => onAbort(signal, resolve));
}
