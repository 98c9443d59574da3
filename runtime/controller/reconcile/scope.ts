import type { Connection } from "../../client/connection.js";
import type { ResourceClient } from "../../client/resource-client.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import type { Cached } from "../../meta/views.js";
import type { Logger } from "../../util/logger.js";
import type { EventRecorder } from "../events/recorder.js";
import type { Links } from "./clusters/links.js";
import type { Notes } from "./notes.js";
import type { Reads } from "./reads/reads.js";
import type { KindsTold, ServedKinds } from "./reads/served-kinds.js";
import type { WriteSetting } from "./writes/run-writer.js";

/** What all the reconciles of one controller share. */
export interface ControllerScope extends WriteSetting {
  readonly resource: Resource;
  readonly connection: Connection;
  readonly logger: Logger;
  readonly events: EventRecorder | undefined;
  readonly reads: Reads;
  readonly kinds: ServedKinds;
  readonly links: Links;
  /** The kinds that were declared with `owns`. */
  readonly ownedKinds: readonly Resource[];
}

/** What one call of a reconciler or a clean-up works with. */
export interface ObjectScope {
  readonly controller: ControllerScope;
  readonly object: Cached;
  readonly notes: Notes;
  /** Whether the garbage collector would remove a new child, or is meant to have removed it. */
  readonly collected: boolean;
  /** Whether the call is that of `onError`. */
  readonly afterFailure: boolean;
  /** What the call was told of optional kinds. */
  told(): KindsTold;
  /** A client whose writes are this reconcile's. Most reconciles write nothing, and need none. */
  client(resource: Resource, namespace: string | undefined): ResourceClient<UnknownObject>;
  /** Aborts at the timeout, and when leadership is lost. */
  readonly signal: AbortSignal;
  readonly logger: Logger;
}
