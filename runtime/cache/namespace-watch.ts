import { isApiError, isExpired } from "../transport/api-error.js";
import type { WatchSource } from "../watch/source.js";
import type { Mirror, Snapshot } from "../watch/mirror.js";
import type { WatchEvent } from "../meta/object.js";
import { Reflector, type ReflectorSink } from "../watch/reflector.js";
import type { Logger } from "../util/logger.js";
import type { Stored } from "../meta/views.js";
import { ConnectionError } from "../transport/connection-error.js";
import { messageOf } from "../util/errors.js";
import { apiVersionOf, qualifiedName, type Resource } from "../meta/resource.js";

/** What a watch tells its informer. */
export interface ProgressListener {
  onListBegun(): void;
  /** The watch has listed, failed, or moved on to a later resourceVersion. */
  onProgress(): void;
}

/** The same failure is logged again only after this long. */
const REPEAT_LOG_MS = 60_000;

/** One watch of an informer, which has one for each of its namespaces, and how that watch is faring. */
export class NamespaceWatch implements ReflectorSink {
  readonly namespace: string | undefined;
  readonly mirror: Mirror;
  readonly reflector: Reflector;
  lists = 0;
  errors = 0;
  connected = false;
  lastContact = 0;
  error: Error | undefined;
  readonly #source: WatchSource;
  readonly #listener: ProgressListener;
  readonly #logger: Logger;
  #logged = { message: "", at: 0 };

  constructor(
    source: WatchSource,
    namespace: string | undefined,
    mirror: Mirror,
    listener: ProgressListener,
    logger: Logger,
  ) {
    this.namespace = namespace;
    this.reflector = new Reflector(source, this);
    this.#source = source;
    this.mirror = mirror;
    this.#listener = listener;
    this.#logger = logger;
  }

  beginSnapshot(): Snapshot {
    this.#listener.onListBegun();
    return this.mirror.beginSnapshot();
  }

  onListed(): void {
    this.lists++;
    this.#listener.onProgress();
  }

  apply(event: WatchEvent<Stored>): void {
    this.mirror.apply(event);
  }

  onContact(): undefined {
    this.connected = true;
    this.lastContact = Date.now();
    this.error = undefined;
    this.#listener.onProgress();
  }

  onError(cause: unknown): void {
    const wasConnected = this.connected;
    this.connected = false;
    const fields = { namespace: this.namespace };
    // Expiry is routine: the list that follows mends it.
    if (isExpired(cause))
      return this.#logger.debug(fields, "The watch has expired, so the informer lists again");
    const message = explainFailure(cause, this.#source.resource, this.namespace);
    this.error = new Error(message, { cause });
    this.errors++;
    this.#listener.onProgress();
    // So is one dropped connection, if the next attempt succeeds.
    if (wasConnected && cause instanceof ConnectionError)
      return this.#logger.debug(fields, `The watch broke: ${message}`);
    if (message === this.#logged.message && Date.now() - this.#logged.at < REPEAT_LOG_MS) return;
    this.#logged = { message, at: Date.now() };
    this.#logger.error(fields, `The informer cannot watch, and keeps trying: ${message}`);
  }
}

/** Why an informer's request failed, with what to grant or install where that is the cause. */
function explainFailure(error: unknown, resource: Resource, namespace: string | undefined): string {
  if (isApiError(error, "Forbidden")) {
    const role = namespace === undefined ? "a ClusterRole" : `a Role in namespace "${namespace}"`;
    const rule = `{ apiGroups: ["${resource.group}"], resources: ["${resource.plural}"], verbs: ["list", "watch"] }`;
    return `${error.message}. Grant ${rule} with ${role}`;
  }
  if (isApiError(error, "NotFound")) {
    return `the server does not serve ${resource.plural} in ${apiVersionOf(resource)}. Install the CRD ${qualifiedName(resource)} with version ${resource.version}`;
  }
  return messageOf(error);
}
