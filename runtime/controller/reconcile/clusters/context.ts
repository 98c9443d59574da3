import type { Connection } from "../../../client/connection.js";
import { restack } from "../../../util/errors.js";
import type { ClusterContext } from "../../context.js";
import { placeOf } from "../reads/reads.js";
import type { Run } from "../run.js";
import type { Link } from "./link.js";

/** What one run has at hand in an added cluster. Its methods are bound, so that reconcilers can destructure it. */
export class RunClusterContext implements ClusterContext {
  readonly #run: Run;
  readonly #link: Link;

  constructor(run: Run, link: Link) {
    this.#run = run;
    this.#link = link;
  }

  get name(): string {
    return this.#link.cluster.name;
  }

  get connection(): Connection {
    const { writer, term, deadline, controller } = this.#run;
    const { cluster, writes } = this.#link;
    const middleware = [controller.links.waits.middleware(this.#run, cluster.name)];
    return cluster.connection
      .writingAs(writer.into(writes))
      .with({ signal: term.halt })
      .with({ signal: deadline })
      .with({ signal: cluster.available, middleware });
  }

  readonly get: ClusterContext["get"] = (resource, name, options) =>
    this.#read((signal) =>
      this.#link.reads.get(resource, placeOf(this.#run.key, resource, name, options), signal),
    );

  readonly list: ClusterContext["list"] = (resource, options = {}) =>
    this.#read((signal) => this.#link.reads.list(resource, options, signal));

  /** The cache of a cluster that does not answer may be out of date, though its watches seem well. */
  async #read<T>(read: (signal: AbortSignal) => Promise<unknown>): Promise<T> {
    const run = this.#run;
    const { name, available } = this.#link.cluster;
    const over = run.controller.links.waits.begin(run, name, run.deadline, available);
    try {
      over.signal.throwIfAborted();
      const result = await read(over.signal);
      over.signal.throwIfAborted();
      return result as T;
    } catch (error) {
      throw over.signal.aborted ? over.signal.reason : restack(error);
    } finally {
      over.unlink();
    }
  }
}
