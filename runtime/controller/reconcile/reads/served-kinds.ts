import type { SharedInformer } from "../../../cache/shared-informer.js";
import { qualifiedName, type Resource } from "../../../meta/resource.js";
import { isApiError } from "../../../transport/api-error.js";
import { backoffMs } from "../../../util/backoff.js";
import type { Logger } from "../../../util/logger.js";
import { startTimer } from "../../../util/signals.js";
import { KindGoneError } from "../../errors.js";
import { isSameResource } from "./scopes.js";

/** How long a kind that refused a child counts as gone, while its watch still says otherwise. */
const CLOSED_FOR = { initialMs: 2000, maxMs: 5 * 60_000 };

/** Which of the kinds that a controller declared are served. */
export class ServedKinds {
  readonly #declared: readonly SharedInformer[];
  readonly #optional: readonly SharedInformer[];
  readonly #logger: Logger;
  readonly #onChange: () => void;
  /** A CRD that is being deleted takes no new objects, and is watched until the last one is gone. */
  readonly #closed = new Map<
    SharedInformer,
    { times: number; cancel?: (() => void) | undefined }
  >();
  #stops: (() => void)[] | undefined;

  /** `onChange` hears that `serves` has a new answer for some kind. */
  constructor(declared: readonly SharedInformer[], logger: Logger, onChange: () => void) {
    this.#declared = declared;
    this.#optional = declared.filter(({ scope }) => scope.optional);
    this.#logger = logger;
    this.#onChange = onChange;
  }

  start(): void {
    this.#stops = this.#optional.map((informer) =>
      informer.onServedChange(() => {
        this.#closed.get(informer)?.cancel?.();
        this.#closed.delete(informer);
        const resource = qualifiedName(informer.resource);
        const news = informer.isServed ? "are watched now" : "are no longer watched";
        this.#logger.info({ resource }, `${resource} ${news}`);
        this.#onChange();
      }),
    );
  }

  end(): void {
    for (const stop of this.#stops ?? []) stop();
    for (const { cancel } of this.#closed.values()) cancel?.();
    this.#stops = undefined;
  }

  serves(resource: Resource): boolean {
    const informer = this.#informerOf(resource);
    if (informer) return informer.isServed && !this.#closed.get(informer)?.cancel;
    throw new TypeError(
      `serves() knows only the kinds that the controller declares: give ${qualifiedName(resource)} to owns(), watches() or reads() with { optional: true }`,
    );
  }

  isOptional(resource: Resource): boolean {
    return this.#optional.length > 0 && !!this.#informerOf(resource)?.scope.optional;
  }

  /** The server has refused a child because its kind is going. */
  close(resource: Resource): void {
    const informer = this.#informerOf(resource) as SharedInformer;
    const closing = this.#closed.get(informer) ?? { times: 0 };
    if (!this.#stops || !informer.isServed || closing.cancel) return;
    closing.cancel = startTimer(backoffMs(CLOSED_FOR, closing.times++), () => {
      closing.cancel = undefined;
      this.#onChange();
    });
    this.#closed.set(informer, closing);
    this.#onChange();
  }

  #informerOf(resource: Resource): SharedInformer | undefined {
    return this.#declared.find(
      (each) =>
        isSameResource(each.resource, resource) && each.resource.version === resource.version,
    );
  }
}

/** What one call of a reconciler was told of optional kinds. An answer holds for the whole call. */
export class KindsTold {
  readonly #kinds: ServedKinds;
  readonly #answers = new Map<string, boolean>();

  constructor(kinds: ServedKinds) {
    this.#kinds = kinds;
  }

  serves(resource: Resource): boolean {
    const id = idOf(resource);
    const answer = this.#answers.get(id) ?? this.#kinds.serves(resource);
    this.#answers.set(id, answer);
    return answer;
  }

  /** A call that took a kind for absent asked for none of its children, which says nothing of whether it wants them. */
  mayPrune(resource: Resource): boolean {
    return this.serves(resource) && this.#kinds.serves(resource);
  }

  /** A child's write has failed. That is no fault of a call which was told that its kind is there. */
  explain(resource: Resource, error: unknown): unknown {
    const wasTold = this.#answers.get(idOf(resource)) && this.#kinds.isOptional(resource);
    if (!wasTold || !saysKindIsGoing(error)) return error;
    this.#kinds.close(resource);
    return new KindGoneError(qualifiedName(resource));
  }
}

function idOf(resource: Resource): string {
  return `${qualifiedName(resource)} ${resource.version}`;
}

/** Servers differ in the code with which a terminating CRD refuses, and give it no reason of its own. */
function saysKindIsGoing(error: unknown): boolean {
  if (!isApiError(error)) return false;
  if (error.code === 404) return !error.status.details?.name;
  return error.message.includes("custom resource definition is terminating");
}
