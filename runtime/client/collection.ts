import { type Decoder, decodeJson } from "../meta/decode.js";
import type { KubernetesObject, List } from "../meta/object.js";
import { nextTurn, Pacer } from "../util/pacing.js";
import { apiVersionOf, type Resource } from "../meta/resource.js";
import { formatFieldSelector } from "../meta/selectors.js";
import type { Status } from "../meta/status.js";
import type { Stored } from "../meta/views.js";
import { BodyBuffer, LineSplitter } from "../transport/body.js";
import { ApiError, isExpired } from "../transport/api-error.js";
import type { StreamEvent, StreamReader, WatchSource } from "../watch/source.js";
import { readListPage } from "./list-page.js";
import type { ListOptions, PageOptions, RequestOptions, Selection } from "./options.js";
import { Paths, type Query, selectionQuery } from "./paths.js";
import type { ApiRequest, RestClient } from "./rest-client.js";

type Page = ReturnType<typeof readListPage>;

const DEFAULT_PAGE_SIZE = 500;

/** A server that cannot reduce objects to their metadata sends them whole. */
export const acceptMetadata = (
  as: "PartialObjectMetadata" | "PartialObjectMetadataList",
): { accept: string } => ({
  accept: `application/json;as=${as};g=meta.k8s.io;v=v1, application/json`,
});

/** The selected objects of a resource, read by pages or by a watch, always in one shape. */
export class Collection implements WatchSource {
  readonly client: RestClient;
  readonly resource: Resource;
  readonly #paths: Paths;
  readonly #path: string;
  readonly #selection: ReturnType<typeof selectionQuery>;
  readonly #metadataOnly: boolean;
  readonly #apiVersion: string;
  readonly #decoder: Decoder | undefined;

  /** A `decoder` reads the objects of its own lists and watches, and not those of `find` or `metadataOnly`. */
  constructor(
    client: RestClient,
    paths: Paths,
    selection: Selection,
    metadataOnly = false,
    decoder?: Decoder,
  ) {
    this.#decoder = decoder;
    this.client = client;
    this.resource = paths.resource;
    this.#paths = paths;
    this.#path = paths.readable();
    this.#selection = selectionQuery(selection);
    this.#metadataOnly = metadataOnly;
    this.#apiVersion = apiVersionOf(paths.resource);
  }

  /**
   * Reads one snapshot, giving its objects to the function that `begin` returns, and resolves with
   * its resourceVersion. If the snapshot expires between pages, it begins again without paging.
   */
  async snapshot(options: ListOptions, begin: () => (object: Stored) => void): Promise<string> {
    const buffer = new BodyBuffer();
    let add = begin();
    let page = await this.#page(options, undefined, buffer);
    for (;;) {
      const pacer = new Pacer();
      let step;
      while (!(step = page.next()).done) {
        add(this.#shape(step.value));
        if (pacer.due()) await nextTurn();
      }
      const { continue: token, resourceVersion = "" } = step.value;
      if (!token) return resourceVersion;
      page = await this.#page(options, token, buffer).catch((error: unknown) => {
        if (!isExpired(error)) throw error;
        add = begin();
        return this.#page({ ...options, pageSize: 0 }, undefined, buffer);
      });
    }
  }

  /** Yields objects page by page. If the snapshot expires, it goes on from the same place in a newer one. */
  async *iterate(options: ListOptions): AsyncGenerator<Stored, void, undefined> {
    const buffer = new BodyBuffer();
    let token: string | undefined;
    do {
      const page: Page = await this.#page(options, token, buffer).catch((error: unknown) => {
        const fresh = isExpired(error) && error.status.metadata?.continue;
        if (!fresh) throw error;
        return this.#page(options, fresh, buffer);
      });
      let step;
      while (!(step = page.next()).done) {
        options.signal?.throwIfAborted();
        yield this.#shape(step.value);
      }
      token = step.value.continue;
    } while (token);
  }

  /** Reads one page. An expired token is the caller's to deal with. */
  async onePage(options: PageOptions): Promise<Pick<List<Stored>, "metadata" | "items">> {
    const { limit = DEFAULT_PAGE_SIZE } = options;
    // The server takes a limit below one for none, and a page of results must not become all of them.
    if (!Number.isInteger(limit) || limit < 1)
      throw new RangeError(`The limit of a page must be a whole number from 1, not ${limit}`);
    const page = await this.#page(
      { ...options, pageSize: limit },
      options.continue,
      new BodyBuffer(),
    );
    const items: Stored[] = [];
    let step;
    while (!(step = page.next()).done) items.push(this.#shape(step.value));
    // The last page of a custom resource has an empty token, and that of a built-in kind has none.
    const { continue: token, ...rest } = step.value;
    return { metadata: token ? step.value : rest, items };
  }

  /** The resourceVersion that the server is at now. */
  async currentVersion(signal: AbortSignal): Promise<string> {
    const page = await this.client.requestJson<List<unknown>>({
      path: this.#path,
      // RBAC can hinge on the field selector. A label selector could make the server scan everything.
      query: { fieldSelector: this.#selection.fieldSelector, limit: 1 },
      headers: acceptMetadata("PartialObjectMetadataList"),
      signal,
    });
    return page.metadata.resourceVersion ?? "";
  }

  /** The object with the name of `like`, as it was at `version` or else as it is now. */
  async find(
    like: Stored,
    version: string | undefined,
    signal: AbortSignal,
  ): Promise<Stored | undefined> {
    const { name, namespace } = like.metadata;
    // A list, since a get takes another right and cannot read the past.
    const terms = [this.#selection.fieldSelector, formatFieldSelector({ "metadata.name": name })];
    const selection = { fieldSelector: [...new Set(terms)].filter(Boolean).join() };
    const paths = new Paths(this.resource, namespace);
    const resourceVersionMatch = version === undefined ? undefined : "Exact";
    let found: Stored | undefined;
    await new Collection(this.client, paths, selection, this.#metadataOnly).snapshot(
      { resourceVersion: version, resourceVersionMatch, signal },
      () => (object) => (found = object),
    );
    return found;
  }

  /** The same objects, reduced to their metadata. */
  metadataOnly(): Collection {
    return new Collection(this.client, this.#paths, this.#selection, true);
  }

  /** Makes one watch request and reads it to its end. An unfinished last line is dropped. */
  async watchOnce(query: Query, signal: AbortSignal, reader: StreamReader): Promise<void> {
    const path = this.#path;
    const request = this.#request({ watch: true, allowWatchBookmarks: true, ...query }, { signal });
    const what = `An event of ${path}`;
    const onLine = (line: Buffer): void => {
      const event = (this.#decoder?.(line, "object") ?? decodeJson(line.toString(), what)) as
        StreamEvent | { type: "ERROR"; object: Status };
      if (event.type === "ERROR") throw new ApiError(`Watch ${path}`, event.object);
      if (!event.object?.metadata) throw new SyntaxError(`${what} has no object`);
      if (this.#metadataOnly) event.object = this.#shape(event.object);
      reader.onEvent(event);
    };
    const lines = new LineSplitter();
    const body = await this.client.stream(request);
    reader.onOpen();
    for await (const chunk of body) {
      lines.feed(chunk, onLine);
      const pause = reader.onChunk();
      if (pause) await pause;
    }
  }

  /** Gives an object its real `apiVersion` and `kind`, which built-in list items and metadata lack. */
  #shape(object: Stored): Stored {
    const apiVersion = this.#apiVersion;
    const { kind } = this.resource;
    if (this.#metadataOnly) return { kind, apiVersion, metadata: object.metadata };
    return (object as Partial<KubernetesObject>).kind
      ? object
      : { kind, apiVersion, ...(object as Pick<Stored, "metadata">) };
  }

  async #page(options: ListOptions, token: string | undefined, buffer: BodyBuffer): Promise<Page> {
    const { resourceVersion, resourceVersionMatch, pageSize = DEFAULT_PAGE_SIZE } = options;
    const from = token ? { continue: token } : { resourceVersion, resourceVersionMatch };
    const request = this.#request({ limit: pageSize || undefined, ...from }, options);
    const bytes = await this.client.exchange(request, ({ body }) => buffer.read(body));
    return readListPage(bytes, `The answer to GET ${this.#path}`, this.#decoder);
  }

  #request(own: Query, { signal, timeoutMs }: RequestOptions): ApiRequest {
    const as = own.watch ? "PartialObjectMetadata" : "PartialObjectMetadataList";
    const headers = this.#metadataOnly ? acceptMetadata(as) : undefined;
    return { path: this.#path, query: { ...this.#selection, ...own }, headers, signal, timeoutMs };
  }
}
