import type { InformerCache } from "../../cache/informer-cache.js";
import { dnsLabel } from "../../meta/names.js";
import type { KubernetesObject, ObjectMeta } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { Refusal } from "../../serving/refusal.js";
import { isApiError } from "../../transport/api-error.js";
import { backoffMs } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { abortable, sleep } from "../../util/signals.js";
import type { Admission, Api, Target, Write } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import { deleteObject } from "../registry/delete.js";
import { checkNamespace } from "../registry/namespace.js";
import { retrying } from "../registry/stored.js";
import { StatusError } from "../status.js";

type Home = { readonly metadata: Pick<ObjectMeta, "creationTimestamp" | "deletionTimestamp"> };

const namespaces: Resource<KubernetesObject, "Cluster"> = {
  group: "",
  version: "v1",
  kind: "Namespace",
  plural: "namespaces",
  scope: "Cluster",
};

const RETRY = { initialMs: 500, maxMs: 60_000 };
const SWEEP_BATCH = 100;
const CLOCK_SKEW_MS = 60_000;

/**
 * Does for the served kinds what the main apiserver does only for its own: keeps new objects out of
 * namespaces that are missing or being deleted. The cluster's namespace controller removes the
 * old ones, and this removes any whose create was still on its way when that looked.
 */
export class NamespaceGuard implements Admission {
  readonly #cache: InformerCache;
  readonly #cached: (name: string) => Home | undefined;
  readonly #api: () => Api;
  readonly #logger: Logger;
  readonly #stopped: AbortSignal;
  /** The namespaces that wait for their sweep. One is swept at a time. */
  readonly #due = new Set<string>();
  #sweeping: Promise<void> = Promise.resolve();

  /** Adds its informer to a cache that has yet to start. */
  constructor(cache: InformerCache, api: () => Api, logger: Logger, stopped: AbortSignal) {
    const { informer, lister } = cache.metadataInformer(namespaces);
    this.#cache = cache;
    this.#cached = (name) => lister.get(name);
    this.#api = api;
    this.#logger = logger;
    this.#stopped = stopped;
    informer.addEventHandler({ onDelete: ({ metadata }) => this.#sweepSoon(metadata.name) });
  }

  async mutate({ kind, namespace }: Target, { operation, object }: Write): Promise<void> {
    if (operation !== "CREATE" || !kind.namespaced) return;
    const cached = this.#cached(namespace);
    // The cache may lack a new namespace, or still hold the end of an earlier one of its name.
    const isOpen = cached && !cached.metadata.deletionTimestamp;
    checkNamespace(kind, namespace, isOpen ? cached : await this.#fetch(namespace), object);
  }

  /** Told of each object that was created. Its write may have outlasted the namespace, and its sweep. */
  onCreated(namespace: string): void {
    if (!this.#cached(namespace)) this.#sweepSoon(namespace);
  }

  /**
   * Logs each namespace that was deleted while no server ran, and has left objects. They stay: after
   * a restore of etcd, or a move to a new cluster, they look the same and are the only copy.
   */
  reportLeftovers(): void {
    const report = async (kind: Kind): Promise<void> => {
      const storage = this.#api().storageOf(kind);
      const range = { namespace: "", revision: await storage.revision(), after: "", limit: 1 };
      while (!this.#stopped.aborted) {
        const [first] = (await storage.list({ ...range })).objects;
        if (!first) return;
        const { namespace = "", name, creationTimestamp = "" } = first.metadata;
        const home = this.#cached(namespace)?.metadata.creationTimestamp;
        const isOlder = Date.parse(creationTimestamp) < Date.parse(home ?? "") - CLOCK_SKEW_MS;
        if (!home || isOlder)
          this.#logger.warn(
            { resource: kind.table, namespace, name },
            "Objects have outlived their namespace, and show in any later one of its name",
          );
        // A zero sorts right after the slash, so this skips the rest of the namespace.
        range.after = `${namespace}0`;
      }
    };
    const reportAll = async (): Promise<void> => {
      for (const kind of this.#storedKinds()) await report(kind);
    };
    void this.#persist("Could not yet look for objects that have no namespace", {}, reportAll);
  }

  /** Resolves when no sweep is under way. */
  idle(): Promise<void> {
    return this.#sweeping;
  }

  async #fetch(name: string): Promise<Home | undefined> {
    if (dnsLabel(name).length > 0) return undefined;
    try {
      return await this.#cache.connection.client(namespaces).get(name, { signal: this.#stopped });
    } catch (cause) {
      if (isApiError(cause, "NotFound")) return undefined;
      throw new Refusal(503, `The server could not look up namespace ${name}`, { cause });
    }
  }

  #sweepSoon(namespace: string): void {
    if (this.#due.has(namespace)) return;
    this.#due.add(namespace);
    this.#sweeping = this.#sweeping.then(() => {
      this.#due.delete(namespace);
      return this.#persist("Could not yet empty a deleted namespace", { namespace }, async () => {
        const api = { ...this.#api(), admission: [] };
        for (const kind of this.#storedKinds()) await this.#sweep(api, kind, namespace);
      });
    });
  }

  #storedKinds(): Kind[] {
    return this.#api().catalog.kinds.filter(
      (kind) => kind.namespaced && kind.source.storage && kind.verbs.includes("delete"),
    );
  }

  /** Does work again until it succeeds, or the server stops. */
  async #persist(failure: string, about: object, work: () => Promise<void>): Promise<void> {
    for (let failures = 0; !this.#stopped.aborted; failures++) {
      try {
        return await abortable(work(), this.#stopped);
      } catch (err) {
        if (this.#stopped.aborted) return;
        this.#logger.warn({ err, ...about }, failure);
        await sleep(backoffMs(RETRY, failures), this.#stopped).catch(() => {});
      }
    }
  }

  /** The revision is read first, so that all in it existed while the namespace did not. */
  async #sweep(api: Api, kind: Kind, namespace: string): Promise<void> {
    const storage = api.storageOf(kind);
    const range = { namespace, revision: await storage.revision(), after: "", limit: SWEEP_BATCH };
    let page = await storage.list(range);
    if (page.objects.length === 0 || (await this.#fetch(namespace))) return;
    for (; ; page = await storage.list({ ...range })) {
      for (const { metadata } of page.objects) {
        this.#stopped.throwIfAborted();
        const { name = "", uid = "" } = metadata;
        const request = { user: {}, subresource: "", dryRun: false, warnings: [] };
        const deletion = { preconditions: { uid }, propagationPolicy: "Background" };
        const target = { ...request, api, kind, namespace, name };
        await retrying(target, (each) => deleteObject(each, deletion)).catch(unlessGone);
        this.#logger.info({ resource: kind.table, namespace, name }, "Deleted with its namespace");
        range.after = `${namespace}/${name}`;
      }
      if (!page.more) return;
    }
  }
}

/** Every replica sweeps, so another may have been first. */
function unlessGone(error: unknown): void {
  if (!(error instanceof StatusError && [404, 409].includes(error.status.code))) throw error;
}
