/**
 * One abort listener per signal, fanned out from here. Adding a listener to an EventTarget costs
 * time in proportion to those it has, and warns past ten; a shutdown signal can have thousands.
 */
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function fanOut(this: AbortSignal): void {
  waiting.get(this)?.forEach((react) => react());
}

/** Where the signal of a `DirectAbort` keeps them. */
const REACTIONS = Symbol("reactions");

type OwnSignal = AbortSignal & { [REACTIONS]?: Set<() => void> | null };

/** An `AbortController` that tells `onAbort`'s callers itself, which costs far less than a listener. */
export class DirectAbort extends AbortController {
  constructor() {
    super();
    (this.signal as OwnSignal)[REACTIONS] = null;
  }

  override abort(reason?: unknown): void {
    if (this.signal.aborted) return;
    super.abort(reason);
    (this.signal as OwnSignal)[REACTIONS]?.forEach((react) => react());
  }
}

const nothing = (): void => {};

/** Calls `react` when `signal` aborts, or now if it has. Returns the function that unlinks it. */
export function onAbort(signal: AbortSignal | undefined, react: () => void): () => void {
  if (!signal) return nothing;
  if (signal.aborted) {
    react();
    return nothing;
  }
  const entry = (): void => react();
  if (REACTIONS in signal) {
    const direct = ((signal as OwnSignal)[REACTIONS] ??= new Set()).add(entry);
    return () => void direct.delete(entry);
  }
  const reactions = waiting.get(signal) ?? new Set();
  if (reactions.size === 0) {
    waiting.set(signal, reactions);
    signal.addEventListener("abort", fanOut);
  }
  reactions.add(entry);
  return () => {
    // Node never collects a signal from `AbortSignal.any` that has a listener and may yet abort.
    if (reactions.delete(entry) && reactions.size === 0)
      signal.removeEventListener("abort", fanOut);
  };
}

/** An `AbortController` that also aborts with its parents, until it is unlinked. */
export class LinkedAbort extends DirectAbort {
  readonly #undo: (() => void)[];

  constructor(...parents: (AbortSignal | undefined)[]) {
    super();
    this.#undo = parents.map((parent) => onAbort(parent, () => this.abort(parent?.reason)));
  }

  /** Aborts with a `TimeoutError` after `ms`, unless unlinked first. A function words it at that moment. */
  abortAfter(ms: number, message: string | (() => string)): this {
    const expire = (): void =>
      this.abort(timeoutError(typeof message === "string" ? message : message()));
    this.#undo.push(startTimer(ms, expire));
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
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** `setTimeout` for any delay, infinite ones too. Returns the function that cancels it. */
export function startTimer(
  ms: number,
  fire: () => void,
  options?: { keepAlive?: boolean },
): () => void {
  if (ms > LONGEST_TIMER_MS) {
    const goOn = (): unknown => (cancel = startTimer(ms - LONGEST_TIMER_MS, fire, options));
    let cancel = startTimer(LONGEST_TIMER_MS, goOn, options);
    return () => cancel();
  }
  const timer = setTimeout(fire, Math.max(ms, 0));
  if (options?.keepAlive === false) timer.unref();
  return () => clearTimeout(timer);
}

/** Waits `ms`, or rejects with the reason of the first signal to abort. It obeys fake timers. */
export function sleep(ms: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  let undo: (() => void)[];
  return new Promise<void>((resolve, reject) => {
    undo = signals.map((signal) => onAbort(signal, () => reject(signal?.reason)));
    undo.push(startTimer(ms, resolve));
  }).finally(() => undo.forEach((each) => each()));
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
