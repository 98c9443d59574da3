import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import { joinKey, splitKey } from "../../meta/keys.js";
import { type Logger, withFields } from "../../util/logger.js";
import type { KubernetesObject, UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { matchesSelector } from "../../meta/selectors.js";
import type { Apply, Cached } from "../../meta/views.js";
import type { CachedOf, KeyContext, ReconcileContext } from "../context.js";
import type { EventRecorder } from "../events/recorder.js";
import { applyIfChanged } from "./applied.js";
import { applyOwned } from "./apply-owned.js";
import { hasStatusSubresource, watchesNamespace } from "./lookup.js";
import type { Readers } from "./readers.js";
import type { Run } from "./run.js";

/** What the contexts of one controller share. */
export interface Surroundings {
  readonly resource: Resource;
  readonly connection: Connection;
  readonly fieldManager: string;
  readonly logger: Logger;
  readonly events: EventRecorder | undefined;
  readonly readers: Readers;
}

type Labels = Cached["metadata"]["labels"];

/** A logger whose lines name the object with this key, as controller-runtime's do. */
export function loggerFor(logger: Logger, key: string): Logger {
  const slash = key.indexOf("/");
  const namespace = slash < 0 ? undefined : key.slice(0, slash);
  return withFields(logger, { key, namespace, name: key.slice(slash + 1) });
}

/** The context of one run. Its methods are bound, so that reconcilers can destructure it. */
export class RunKeyContext implements KeyContext {
  readonly key: string;
  readonly #around: Surroundings;
  readonly #run: Run;
  #logger: Logger | undefined;
  #connection: Connection | undefined;

  constructor(around: Surroundings, run: Run) {
    this.key = run.key;
    this.#around = around;
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get logger(): Logger {
    return (this.#logger ??= loggerFor(this.#around.logger, this.key));
  }

  get connection(): Connection {
    const { deadline, term } = this.#run;
    // A timeout's link to the term ends with the run, and the connection may be kept for longer.
    return (this.#connection ??= this.#around.connection
      .with({ signal: term.halt })
      .with({ signal: deadline }));
  }

  readonly get: KeyContext["get"] = async (resource, name, options) => {
    const { lister } = await this.fresh(this.#around.readers.of(resource));
    const own = resource.scope === "Cluster" ? undefined : splitKey(this.key).namespace;
    const key = joinKey(options?.namespace ?? own, name);
    return lister.getByKey(key) as CachedOf<typeof resource> | undefined;
  };

  readonly list: KeyContext["list"] = async (resource, { namespace, labelSelector } = {}) => {
    const { lister } = await this.fresh(this.#around.readers.of(resource));
    const within = namespace === undefined ? lister : lister.namespace(namespace);
    return within.list(labelSelector) as CachedOf<typeof resource>[];
  };

  protected async fresh(informer: SharedInformer): Promise<SharedInformer> {
    const { deadline, freshness } = this.#run;
    if (!informer.hasSynced) await firstSync(informer, deadline);
    await freshness.caughtUp(deadline, informer);
    return informer;
  }
}

/** Fails as soon as the informer does, so that a missing permission does not hold a worker. */
async function firstSync(informer: SharedInformer, signal: AbortSignal): Promise<void> {
  while (!informer.hasSynced) {
    await informer.waitForSync({ signal, timeoutMs: 100 }).catch((error: Error) => {
      if (signal.aborted || informer.health.error || error.name !== "TimeoutError")
        throw signal.aborted ? error : (informer.health.error ?? error);
    });
  }
}

/** The context of a run whose object exists. */
export class RunObjectContext extends RunKeyContext implements ReconcileContext {
  readonly #around: Surroundings;
  readonly #run: Run;
  readonly #object: Cached;

  constructor(around: Surroundings, run: Run, object: Cached) {
    super(around, run);
    this.#around = around;
    this.#run = run;
    this.#object = object;
  }

  readonly applyOwned: ReconcileContext["applyOwned"] = (resource, object) => {
    const { connection, fieldManager, readers } = this.#around;
    const informer = readers.declared(resource);
    const readCache = (namespace: string | undefined, name: string): Cached | undefined | null => {
      if (!informer || !watchesNamespace(informer, namespace)) return null;
      const { labelSelector } = informer.scope;
      if (labelSelector && !matchesSelector(labelSelector, object.metadata.labels as Labels))
        return null;
      // Earlier runs' writes are in the cache, and waiting for this run's would only slow it.
      if (this.#run.mayHaveWritten(resource, namespace, name)) return null;
      return informer.lister.getByKey(joinKey(namespace, name));
    };
    const signal = this.#run.deadline;
    return applyOwned(
      { connection, fieldManager, signal, owner: this.#object, resource, readCache },
      object as Apply<KubernetesObject>,
    ) as Promise<CachedOf<typeof resource>>;
  };

  readonly listOwned: ReconcileContext["listOwned"] = async (resource) => {
    const { readers } = this.#around;
    const informer = await this.fresh(readers.of(resource));
    const children = readers.byController(informer).get(this.#object.metadata.uid);
    return children as CachedOf<typeof resource>[];
  };

  readonly applyStatus = async (status: unknown): Promise<void> => {
    const { connection, fieldManager, resource } = this.#around;
    const { name, namespace, uid } = this.#object.metadata;
    const client = new ResourceClient<UnknownObject>(connection, resource, namespace);
    // The uid keeps this off a later object of the same name.
    const body = { metadata: { name, uid }, status };
    const options = { fieldManager, force: true, signal: this.#run.deadline };
    const subresource = hasStatusSubresource(resource) ? "status" : undefined;
    const apply = (): Promise<Cached> =>
      subresource ? client.applyStatus(body, options) : client.apply(body, options);
    if (this.#run.mayHaveWritten(resource, namespace, name)) await apply();
    else await applyIfChanged(this.#object, { status }, { fieldManager, subresource }, apply);
  };

  readonly recordEvent: ReconcileContext["recordEvent"] = (type, reason, message) =>
    this.#around.events?.record(this.#object, type, reason, message);
}
