import type { NamespaceScope, Resource } from "../meta/resource.js";
import type { ClientFor, NamespaceArgument } from "./client-for.js";
import type { DerivedOptions } from "./connection-options.js";
import { Discovery } from "./discovery.js";
import { ResourceClient } from "./resource-client.js";
import { RestClient } from "./rest-client.js";
import type { Writer } from "./write.js";

export type { ConnectionOptions } from "./connection-options.js";

/** A way to one apiserver, shared by clientsets, informers and controllers. `connect` makes one. */
export class Connection extends RestClient {
  #discovery: Discovery | undefined;

  /** What the server serves, and the way from a kind or a name to its resource. */
  get discovery(): Discovery {
    return (this.#discovery ??= new Discovery(this));
  }

  /** A typed client for one resource: in a namespace, in `ALL_NAMESPACES`, or cluster-scoped. */
  client<R extends Resource, N extends NamespaceScope = string>(
    resource: R,
    ...namespace: NamespaceArgument<R, N>
  ): ClientFor<R, N>;
  client(resource: Resource, namespace?: NamespaceScope): unknown {
    return new ResourceClient(this, resource, namespace);
  }

  /** A connection to the same server that behaves differently. It closes with this one, and need not be closed. */
  with(changes: DerivedOptions): Connection {
    return new Connection(this, changes);
  }

  /**
   * @internal A connection whose writes pass through `writer`, as do those of any derived from it.
   * It is cheap to make, and closing it does nothing: give users a derived one.
   */
  writingAs(writer: Writer): Connection {
    return new Connection(this, {}, writer);
  }
}
