import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import type { KubernetesObject } from "../../meta/object.js";
import type { Apply } from "../../meta/views.js";
import { restack } from "../../util/errors.js";
import type { Logger } from "../../util/logger.js";
import type { KeyContext, ReconcileContext } from "../context.js";
import { applyStatus } from "./apply/status.js";
import { applyOwned } from "./children/apply-owned.js";
import { Children } from "./children/children.js";
import { createOwned } from "./children/create-owned.js";
import { RunClusterContext } from "./clusters/context.js";
import { placeOf } from "./reads/reads.js";
import { KindsTold } from "./reads/served-kinds.js";
import type { Run } from "./run.js";
import type { ObjectScope } from "./scope.js";

type Wanted = Apply<KubernetesObject>;

/** The context of one run. Its methods are bound, so that reconcilers can destructure it. */
export class RunKeyContext implements KeyContext {
  readonly key: string;
  readonly logger: Logger;
  readonly #run: Run;
  #connection: Connection | undefined;
  #told: KindsTold | undefined;

  constructor(run: Run) {
    this.key = run.key;
    this.logger = run.logger;
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get connection(): Connection {
    const { connection, deadline, term } = this.#run;
    // The deadline's link to the term ends with the run, and the connection may be kept for longer.
    return (this.#connection ??= connection.with({ signal: term.halt }).with({ signal: deadline }));
  }

  get serves(): KeyContext["serves"] {
    return (resource) => this.told().serves(resource);
  }

  get cluster(): KeyContext["cluster"] {
    const run = this.#run;
    return (name) => new RunClusterContext(run, run.controller.links.use(run, name));
  }

  get clusters(): string[] {
    return this.#run.controller.links.names(this.#run);
  }

  protected told(): KindsTold {
    return (this.#told ??= new KindsTold(this.#run.controller.kinds));
  }

  readonly get: KeyContext["get"] = (resource, name, options) => {
    const { controller, deadline } = this.#run;
    return forCaller(
      controller.reads.get(resource, placeOf(this.key, resource, name, options), deadline),
    );
  };

  readonly list: KeyContext["list"] = (resource, options = {}) =>
    forCaller(this.#run.controller.reads.list(resource, options, this.#run.deadline));
}

/** The context of a run whose object exists. */
export class RunObjectContext extends RunKeyContext implements ReconcileContext {
  readonly #scope: ObjectScope;
  readonly #children: Children;

  constructor(
    run: Run,
    call: Pick<ObjectScope, "object" | "notes" | "collected" | "afterFailure">,
  ) {
    super(run);
    const { controller, logger, deadline: signal } = run;
    const client: ObjectScope["client"] = (resource, namespace) =>
      new ResourceClient(run.connection, resource, namespace);
    this.#scope = { controller, client, told: () => this.told(), logger, signal, ...call };
    this.#children = new Children(this.#scope);
  }

  readonly applyOwned: ReconcileContext["applyOwned"] = (resource, object, options = {}) =>
    forCaller(
      this.#children.ask(resource, object as Wanted, (child) => applyOwned(child, options)),
    );

  readonly createOwned: ReconcileContext["createOwned"] = (resource, object, options = {}) =>
    forCaller(
      this.#children.ask(resource, object as Wanted, (child) => createOwned(child, options)),
    );

  readonly pruneOwned: ReconcileContext["pruneOwned"] = (...kinds) =>
    forCaller(this.#children.prune(kinds));

  readonly listOwned: ReconcileContext["listOwned"] = (resource) => {
    const { controller, object, signal } = this.#scope;
    return forCaller(controller.reads.listOwned(resource, object, signal));
  };

  readonly applyStatus = (status: unknown): Promise<void> =>
    forCaller(applyStatus(this.#scope, status));

  readonly recordEvent: ReconcileContext["recordEvent"] = (type, reason, message) =>
    this.#scope.controller.events?.record(this.#scope.object, type, reason, message);
}

/** Gives a result the caller's type, and an error the caller's frames. */
async function forCaller<T>(work: Promise<unknown>): Promise<T> {
  try {
    return (await work) as T;
  } catch (error) {
    throw restack(error);
  }
}
