import type { Connection } from "../client/connection.js";
import type { Logger } from "../util/logger.js";
import { LinkedAbort } from "../util/signals.js";
import type { SharedInformer } from "./shared-informer.js";

interface Entry {
  /** Names its resource and scope, all but the transform. */
  readonly id: string;
  readonly users: Set<object>;
  stopping?: LinkedAbort;
  running?: Promise<void>;
}

/** The informers that the caches of one family share. Each runs for as long as it has a user. */
export class Registry {
  connection: Connection;
  logger: Logger;
  /** The informers whose listers and indexes users can read. */
  readonly handedOut = new Set<SharedInformer>();
  checkRead: ((informer: SharedInformer) => void) | undefined;
  /** How many calls of `start` still want the informers to run. */
  holders = 0;
  readonly #entries = new Map<SharedInformer, Entry>();
  readonly #byId = new Map<string, SharedInformer[]>();
  readonly #running = new Set<Promise<void>>();
  #lifetime: AbortController | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
    this.logger = connection.logger;
  }

  get informers(): SharedInformer[] {
    return [...this.#entries.keys()];
  }

  /** The informer with this id and transform, which is made if there is none. */
  use(user: object, id: string, transform: unknown, make: () => SharedInformer): SharedInformer {
    const alike = this.#byId.get(id) ?? [];
    let informer = alike.find(({ scope }) => scope.transform === transform);
    if (!informer) {
      const entry: Entry = { id, users: new Set() };
      this.#entries.set((informer = make()), entry);
      this.#byId.set(id, [...alike, informer]);
      this.#run(informer, entry);
    }
    this.#entries.get(informer)?.users.add(user);
    return informer;
  }

  /** Stops and forgets the informers that only `user` used, and resolves when they have stopped. */
  async release(user: object): Promise<void> {
    const stopping: Promise<void>[] = [];
    for (const [informer, entry] of this.#entries) {
      if (!entry.users.delete(user) || entry.users.size > 0) continue;
      const others = this.#byId.get(entry.id)?.filter((each) => each !== informer) ?? [];
      if (others.length > 0) this.#byId.set(entry.id, others);
      else this.#byId.delete(entry.id);
      this.#entries.delete(informer);
      entry.stopping?.abort();
      // One that never ran has to tell those who wait for it that it never will.
      stopping.push(entry.running ?? informer.run(AbortSignal.abort()));
    }
    await Promise.all(stopping);
  }

  /** Runs the informers, later ones too, unless that was done before. Aborting the result stops them. */
  start(): AbortController {
    if (!this.#lifetime) {
      this.#lifetime = new AbortController();
      for (const [informer, entry] of this.#entries) this.#run(informer, entry);
    }
    return this.#lifetime;
  }

  /** Resolves when the informers that run now have stopped. */
  async stopped(): Promise<void> {
    await Promise.all(this.#running);
  }

  #run(informer: SharedInformer, entry: Entry): void {
    if (!this.#lifetime) return;
    const stopping = (entry.stopping = new LinkedAbort(this.#lifetime.signal));
    const running = (entry.running = informer.run(stopping.signal).finally(() => {
      stopping.unlink();
      this.#running.delete(running);
    }));
    this.#running.add(running);
  }
}
