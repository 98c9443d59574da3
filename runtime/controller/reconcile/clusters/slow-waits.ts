import type { Middleware } from "../../../transport/transport.js";
import { releasing } from "../../../transport/body.js";
import { LinkedAbort, startTimer } from "../../../util/signals.js";
import { ClusterUnavailableError } from "../../errors.js";

/** A cluster that keeps a reconcile waiting for this long is slow, until that wait ends. */
const SLOW_MS = 2000;

/** The reconcile that waits. */
interface Waiting {
  readonly ended: boolean;
}

/** One read or request of a reconcile in an added cluster. Call `unlink` when it is over. */
class Wait extends LinkedAbort {
  onOver: (() => void) | undefined;

  override unlink(): void {
    super.unlink();
    this.onOver?.();
  }
}

/**
 * Keeps slow clusters from taking all of a controller's workers. A probe cannot do that, since a
 * server may answer it and nothing else.
 */
export class SlowWaits {
  readonly #limit: number;
  readonly #slow = new Map<Wait, { readonly run: Waiting; readonly cluster: string }>();

  constructor(workers: number) {
    this.#limit = Math.floor(workers / 2);
  }

  /** The result aborts with `signals`, and when the reconcile has to give way. Unlink it at the end. */
  begin(run: Waiting, cluster: string, ...signals: (AbortSignal | undefined)[]): Wait {
    const wait = new Wait(...signals);
    const judge = (): void => {
      if (run.ended) return;
      if (this.#hasRoom(run, cluster)) return void this.#slow.set(wait, { run, cluster });
      const why = "it is slow to answer, and other reconciles are waiting for it already";
      wait.abort(new ClusterUnavailableError(cluster, why));
    };
    const stopTimer = this.#isSlow(cluster) ? void judge() : startTimer(SLOW_MS, judge);
    wait.onOver = () => (stopTimer?.(), this.#slow.delete(wait));
    return wait;
  }

  /** Makes a wait of each request, until its answer is whole or, for a stream, has begun. */
  middleware(run: Waiting, cluster: string): Middleware {
    return async (request, next) => {
      const wait = this.begin(run, cluster, request.signal);
      try {
        wait.signal.throwIfAborted();
        const response = await next({ ...request, signal: wait.signal });
        if (request.stream) wait.onOver?.();
        return { ...response, body: releasing(response.body, wait) };
      } catch (error) {
        wait.unlink();
        throw error;
      }
    };
  }

  #isSlow(cluster: string): boolean {
    let isSlow = false;
    for (const [wait, each] of this.#slow) {
      if (each.run.ended) this.#slow.delete(wait);
      else isSlow ||= each.cluster === cluster;
    }
    return isSlow;
  }

  /** Each cluster may keep one reconcile, so that one which hangs shuts out none that is merely slow. */
  #hasRoom(run: Waiting, cluster: string): boolean {
    if (!this.#isSlow(cluster)) return true;
    const runs = new Set(Array.from(this.#slow.values(), (each) => each.run));
    return runs.has(run) || runs.size < this.#limit;
  }
}
