import { apiVersionOf, qualifiedName } from "../meta/resource.js";
import { abortable } from "../util/signals.js";
import { ApiError } from "../transport/api-error.js";
import { header, readJson } from "../transport/body.js";
import type { RestClient } from "./rest-client.js";
import {
  type DiscoveredResource,
  type DiscoveryDocument,
  type DiscoveryResult,
  readDocument,
} from "./discovery-documents.js";

/** The server's build. */
export interface ServerVersion {
  /** The `1` of 1.34. */
  major: string;
  /** The `34` of 1.34. Some vendors add a `+`. */
  minor: string;
  /** The whole version, such as `v1.34.3`. */
  gitVersion: string;
  /** Such as `linux/amd64`. */
  platform: string;
}

/** Options of a call that can only be aborted. */
export interface Cancellable {
  /** Aborts the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

const ACCEPT =
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList, application/json";

/** Asks what the server serves, and maps kinds and names to resources. */
export class Discovery {
  readonly #connection: RestClient;
  readonly #documents = new Map<
    string,
    { etag: string | undefined; document: DiscoveryDocument }
  >();
  #known: DiscoveryResult | undefined;
  #fetching: Promise<DiscoveryResult> | undefined;

  constructor(connection: RestClient) {
    this.#connection = connection;
  }

  /** The server's version. */
  version({ signal }: Cancellable = {}): Promise<ServerVersion> {
    return this.#connection.requestJson({ path: "/version", signal });
  }

  /** Asks the server for all its resources. An unchanged answer is not sent again. */
  resources({ signal }: Cancellable = {}): Promise<DiscoveryResult> {
    this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    return abortable(this.#fetching, signal);
  }

  /**
   * The resource of an object or owner reference, or of a name as kubectl takes it (`deploy`,
   * `Deployment`, `deployments.apps`, `deployments.v1.apps`). The server is asked only on a miss.
   * If it has none, this throws an `ApiError` with the reason `NotFound`, or with
   * `ServiceUnavailable` if the named group does not answer.
   */
  async resourceFor(
    what: string | { apiVersion: string; kind: string },
    options?: Cancellable,
  ): Promise<DiscoveredResource> {
    const cached = this.#known && match(this.#known, what);
    if (cached) return cached;
    const known = await this.resources(options);
    const found = match(known, what);
    if (found) return found;
    throw noSuchResource(what, known.unavailable);
  }

  async #fetch(): Promise<DiscoveryResult> {
    const parts = await Promise.all(
      ["/api", "/apis"].map(async (path) =>
        readDocument(await this.#document(path), this.#connection),
      ),
    );
    return (this.#known = {
      resources: parts.flatMap(({ resources }) => resources),
      unavailable: parts.flatMap(({ unavailable }) => unavailable),
    });
  }

  #document(path: string): Promise<DiscoveryDocument> {
    const old = this.#documents.get(path);
    const headers = { accept: ACCEPT, ...(old?.etag && { "if-none-match": old.etag }) };
    return this.#connection.exchange({ path, headers }, async (response, sent) => {
      const document = (await readJson(response, sent)) as DiscoveryDocument;
      if (old && response.status === 304) return old.document;
      this.#documents.set(path, { etag: header(response.headers, "etag"), document });
      return document;
    });
  }
}

function noSuchResource(
  what: string | { apiVersion: string; kind: string },
  unavailable: readonly string[],
): ApiError {
  const isName = typeof what === "string";
  // A group that is down may well have the kind, and a caller must not conclude that it is gone.
  const mayExist = unavailable.some((each) =>
    isName ? what.toLowerCase().endsWith(`.${each.split("/")[0]}`) : each === what.apiVersion,
  );
  const wanted = isName ? `"${what}"` : `${what.kind} in ${what.apiVersion}`;
  const hint =
    unavailable.length > 0
      ? `These are unavailable: ${unavailable.join(", ")}`
      : "Is its CRD installed?";
  const message = `discovery does not list it. ${hint}`;
  const status = { status: "Failure", code: mayExist ? 503 : 404, message };
  return new ApiError(`The server has no resource for ${wanted}`, status);
}

function match(
  { resources }: DiscoveryResult,
  what: string | { apiVersion: string; kind: string },
): DiscoveredResource | undefined {
  if (typeof what !== "string") {
    return resources.find(
      (each) => each.kind === what.kind && apiVersionOf(each) === what.apiVersion,
    );
  }
  const [name = "", ...rest] = what.toLowerCase().split(".");
  const qualifier = rest.join(".");
  const inGroup = resources.filter(({ group, version }) =>
    ["", group, group ? `${version}.${group}` : version].includes(qualifier),
  );
  const named = inGroup.filter(({ plural, singular, kind }) =>
    [plural, singular, kind.toLowerCase()].includes(name),
  );
  const matches =
    named.length > 0 ? named : inGroup.filter(({ shortNames }) => shortNames.includes(name));
  // A built-in keeps its name. Between extensions, a guess could send a write to the wrong one.
  const candidates = new Set(matches.map(qualifiedName));
  const builtIn = /^$|^[^.]+$|^(events|networking|storage|rbac\.authorization)\.k8s\.io$/.test(
    matches[0]?.group ?? "",
  );
  if (candidates.size > 1 && !builtIn)
    throw new Error(`"${what}" is ambiguous: name one of ${[...candidates].join(", ")}`);
  return matches[0];
}
