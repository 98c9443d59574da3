import type { Duplex, Readable } from "node:stream";
import type {
  KubernetesObject,
  List,
  ListMeta,
  MetadataOnly,
  ObjectMeta,
  Scale,
  WatchEvent,
} from "../meta/object.js";
import {
  apiVersionOf,
  type NamespaceScope,
  type Resource,
  type Scope,
  type Subresource,
  type Traits,
} from "../meta/resource.js";
import type { Read } from "../meta/filled.js";
import type { Accepted, Apply, Computed, Input, Stored } from "../meta/views.js";
import { isApiError } from "../transport/api-error.js";
import { acceptMetadata, Collection } from "./collection.js";
import type { RestClient } from "./rest-client.js";
import { deleteBody, Endpoint } from "./endpoint.js";
import type {
  ApplyOptions,
  DeleteOptions,
  FieldPath,
  GetOptions,
  ListOptions,
  MergePatch,
  PageOptions,
  Patch,
  PatchOptions,
  PatchTypeOf,
  Selection,
  SyncedEvent,
  WaitOptions,
  WatchOptions,
  WriteOptions,
} from "./options.js";
import { Paths, selectionQuery } from "./paths.js";
import type {
  ExecOptions,
  ExecResult,
  LogOptions,
  PodStreams,
  PortForwardOptions,
} from "./pod-streams.js";
import { SubresourceClient, type SubresourceClientFor } from "./subresource-client.js";
import { checkVerbOptions } from "./verb-options.js";
import { untilReady, type Wait, wait } from "./waiting.js";
import { changes, LISTED } from "../watch/watch.js";

/** The subresources of a kind, by name. */
export type SubresourcesOf<X extends Traits> = X extends {
  subresources: infer All extends Record<string, Subresource>;
}
  ? All
  : never;

/** What a read returns. A kind that can be neither written nor watched is not stored. */
export type Fetched<T extends KubernetesObject, S extends Scope, X extends Traits> = X extends {
  verbs: "get" | "list";
}
  ? Computed<T, S>
  : Stored<T, S>;

/** What a write that may create an object returns. A review is answered, and gets no name or uid. */
export type Written<
  T extends KubernetesObject,
  S extends Scope,
  X extends Traits,
  DryRun,
> = X extends { verbs: "create" } ? Read<T> : true extends DryRun ? Accepted<T, S> : Stored<T, S>;

/** Every verb, for one resource in one namespace. `ClientFor` picks those that a resource has. */
export class ResourceClient<
  T extends KubernetesObject,
  S extends Scope = Scope,
  X extends Traits = Traits,
> {
  readonly #connection: RestClient;
  readonly #paths: Paths;
  /** A cluster-scoped kind was given a namespace, as code for any kind does. */
  readonly #ignoresNamespace: boolean;

  constructor(connection: RestClient, resource: Resource, namespace?: NamespaceScope) {
    this.#connection = connection;
    this.#ignoresNamespace = resource.scope === "Cluster" && typeof namespace === "string";
    this.#paths = new Paths(resource, this.#ignoresNamespace ? undefined : namespace);
  }

  /** Reads one object. A missing one is an `ApiError` with the reason `NotFound`. */
  async get(name: string, options?: GetOptions): Promise<Fetched<T, S, X>> {
    return this.#at().get(name, options);
  }

  /** Reads one object, or `undefined` if there is none. A missing CRD is still an error. */
  async find(name: string, options?: GetOptions): Promise<Fetched<T, S, X> | undefined> {
    return this.get(name, options).catch((error: unknown) => {
      if (isApiError(error, "NotFound") && error.status.details?.name) return undefined;
      throw error;
    });
  }

  /** Reads only the metadata of one object. */
  async getMetadata(name: string, options?: GetOptions): Promise<Fetched<MetadataOnly<T>, S, X>> {
    const headers = acceptMetadata("PartialObjectMetadata");
    const { metadata } = await this.#at().get<Stored>(name, options, headers);
    return this.#typed({ metadata }) as Fetched<MetadataOnly<T>, S, X>;
  }

  /** Reads every page of one consistent snapshot. */
  list(options: ListOptions<FieldPath<X>> = {}): Promise<List<Fetched<T, S, X>>> {
    return this.#list(options, false);
  }

  /** Like `list`, reading only metadata. */
  listMetadata(
    options: ListOptions<FieldPath<X>> = {},
  ): Promise<List<Fetched<MetadataOnly<T>, S, X>>> {
    return this.#list(options, true);
  }

  /** Reads one page. While more remain, `metadata.continue` is the token of the next. */
  async listPage(options: PageOptions<FieldPath<X>> = {}): Promise<List<Fetched<T, S, X>>> {
    const { metadata, items } = await this.#collection(options).onePage(options);
    return this.#listOf(metadata, items as Fetched<T, S, X>[]);
  }

  /** Yields objects while holding one page at a time. A loop may outlast the snapshot: later pages are then newer. */
  async *iterate(
    options: ListOptions<FieldPath<X>> = {},
  ): AsyncGenerator<Fetched<T, S, X>, void, undefined> {
    yield* this.#collection(options).iterate(options) as AsyncGenerator<Fetched<T, S, X>>;
  }

  /** Also yields one `SYNCED` event, when the existing objects have all come. */
  watch(
    options: WatchOptions<FieldPath<X>> & { synced: true },
  ): AsyncGenerator<WatchEvent<Stored<T, S>> | SyncedEvent, void, undefined>;
  /** Yields the existing objects and then every change, resuming after failures, until `signal` aborts. */
  watch(
    options?: WatchOptions<FieldPath<X>> & { synced?: false | undefined },
  ): AsyncGenerator<WatchEvent<Stored<T, S>>, void, undefined>;
  async *watch(
    options: WatchOptions<FieldPath<X>> & { synced?: boolean | undefined } = {},
  ): AsyncGenerator<WatchEvent<Stored<T, S>> | SyncedEvent, void, undefined> {
    let owesMark = options.synced;
    const all = changes(this.#collection(options), options.signal, options.resourceVersion);
    for await (const change of all) {
      if (change !== LISTED) yield change as WatchEvent<Stored<T, S>>;
      else if (owesMark) {
        owesMark = false;
        yield { type: "SYNCED" };
      }
    }
  }

  /** Resolves with the object once it exists and `condition` holds. A timeout is a `WaitError`, with the last state. */
  async waitFor(
    name: string,
    condition: (object: Stored<T, S>) => unknown,
    options?: WaitOptions,
  ): Promise<Stored<T, S>> {
    const holds = (object: Stored | undefined): unknown =>
      object && condition(object as Stored<T, S>);
    return (await this.#wait(name, "meet the condition", holds, options)) as Stored<T, S>;
  }

  /** Resolves with the object once it exists and `readiness` calls it ready. If it fails, this rejects at once. */
  async waitForReady(name: string, options?: WaitOptions): Promise<Stored<T, S>> {
    const isReady = untilReady(this.#paths.resource, this.#paths.object(name));
    return (await this.#wait(name, "become ready", isReady, options)) as Stored<T, S>;
  }

  /** Resolves once the object is gone, or replaced by another of its name. */
  async waitForDeletion(name: string, options?: WaitOptions): Promise<void> {
    await this.#wait(name, "disappear", (object) => !object, options);
  }

  /** Creates an object. */
  async create<DryRun extends boolean | undefined = false>(
    object: Input<T>,
    options?: WriteOptions & { dryRun?: DryRun },
  ): Promise<Written<T, S, X, DryRun>> {
    return this.#at().create(undefined, this.#typed(object), options);
  }

  /** Replaces an object. It fails with `Conflict` if its `resourceVersion` is stale. */
  async update<DryRun extends boolean | undefined = false>(
    object: Input<T>,
    options?: WriteOptions & { dryRun?: DryRun },
  ): Promise<Written<T, S, X, DryRun>> {
    return this.#at().update(nameOf(object), this.#typed(object), options);
  }

  /** Changes some fields, with a merge patch unless `type` says otherwise. */
  async patch<Type extends PatchTypeOf<X> = "merge">(
    name: string,
    patch: Patch<T, NoInfer<Type>>,
    options?: PatchOptions<Type>,
  ): Promise<Stored<T, S>> {
    return this.#at().patch(name, patch, options);
  }

  /** Server-side apply: creates the object or sets the given fields, which `fieldManager` then owns. */
  async apply<DryRun extends boolean | undefined = false>(
    object: Apply<T>,
    options: ApplyOptions & { dryRun?: DryRun } = {},
  ): Promise<Written<T, S, X, DryRun>> {
    return this.#at().apply(this.#typed(object), options);
  }

  /** Asks for deletion, which finalizers or a grace period may delay. Resolves with the object if the server returns it. */
  async delete(name: string, options?: DeleteOptions): Promise<Stored<T, S> | undefined> {
    const answer = await this.#at().delete<Stored<T, S> | undefined>(name, options);
    return answer?.metadata?.name ? answer : undefined;
  }

  /** Deletes the selected objects, or all of them if no selector is given. An empty selector is refused. */
  async deleteCollection(options: DeleteOptions & Selection<FieldPath<X>> = {}): Promise<void> {
    if (typeof options !== "object")
      throw new TypeError("deleteCollection takes options, not a name or a selector");
    if (this.#ignoresNamespace) {
      throw new TypeError(
        `Nothing was deleted: a ${this.#paths.resource.kind} is cluster-scoped, so no namespace can narrow this`,
      );
    }
    const query = selectionQuery(options);
    for (const name of ["labelSelector", "fieldSelector"] as const) {
      // The server passes over empty terms, so "," selects everything too.
      if (name in options && !/[^,]/.test(query[name] ?? "")) {
        throw new TypeError(
          `Nothing was deleted: ${name} is empty. Leave it out to select everything`,
        );
      }
    }
    await this.#at().deleteCollection(query, options);
  }

  /** Replaces `status` alone. */
  async updateStatus(object: Input<T>, options?: WriteOptions): Promise<Stored<T, S>> {
    return this.#at("status").update(nameOf(object), this.#typed(object), options);
  }

  /** Patches `status` alone. The patch has the shape of the whole object: `{ status: { ... } }`. */
  async patchStatus<Type extends PatchTypeOf<X> = "merge">(
    name: string,
    patch: Patch<T, NoInfer<Type>>,
    options?: PatchOptions<Type>,
  ): Promise<Stored<T, S>> {
    return this.#at("status").patch(name, patch, options);
  }

  /** Server-side apply of `status` alone. */
  async applyStatus(object: Apply<T>, options: ApplyOptions = {}): Promise<Stored<T, S>> {
    return this.#at("status").apply(this.#typed(object), options);
  }

  /** Reads the desired and actual number of replicas. */
  async getScale(name: string, options?: GetOptions): Promise<Stored<Scale, S>> {
    return this.#at("scale").get(name, options);
  }

  /** Sets the desired number of replicas of the object that `scale.metadata.name` names. */
  updateScale(scale: Input<Scale>, options?: WriteOptions): Promise<Stored<Scale, S>>;
  /** Sets the desired number of replicas of the named object. */
  updateScale(
    name: string,
    scale: Partial<Input<Scale>>,
    options?: WriteOptions,
  ): Promise<Stored<Scale, S>>;
  async updateScale(
    first: string | Input<Scale>,
    ...rest: (object | undefined)[]
  ): Promise<Stored<Scale, S>> {
    if (typeof first === "object") return this.updateScale(nameOf(first) as string, first, rest[0]);
    const [scale, options] = rest as [Partial<Scale>, WriteOptions?];
    const metadata = { name: first, ...scale.metadata };
    const body = { apiVersion: "autoscaling/v1", kind: "Scale", ...scale, metadata };
    return this.#at("scale").update(first, body, options);
  }

  /** Changes the scale with a merge patch: `{ spec: { replicas: 3 } }`. */
  async patchScale(
    name: string,
    patch: MergePatch<Scale>,
    options?: WriteOptions,
  ): Promise<Stored<Scale, S>> {
    return this.#at("scale").patch(name, patch, options);
  }

  /** The client of another subresource, such as `token`, `binding` or `resize`. */
  subresource<Name extends keyof SubresourcesOf<X> & string>(
    name: Name,
  ): SubresourceClientFor<SubresourcesOf<X>[Name]> {
    return new SubresourceClient(this.#at(name));
  }

  /** Deletes a pod if its disruption budgets allow that, and fails with `TooManyRequests` if not. */
  async evict(name: string, options: DeleteOptions = {}): Promise<void> {
    const eviction = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name },
      deleteOptions: deleteBody(options),
    };
    await this.#at("eviction").create(name, eviction, options);
  }

  /** A container's log, as a stream of bytes. */
  async logs(name: string, options: LogOptions = {}): Promise<Readable> {
    return (await this.#streams(name)).logs(options);
  }

  /** Runs a command in a container, without a shell. A non-zero exit code is a result, not an error. */
  async exec(
    name: string,
    command: readonly string[],
    options: ExecOptions = {},
  ): Promise<ExecResult> {
    return (await this.#streams(name)).run("exec", command, options);
  }

  /** Joins a container's main process, until it ends or `signal` aborts. */
  async attach(name: string, options: ExecOptions = {}): Promise<ExecResult> {
    return (await this.#streams(name)).run("attach", undefined, options);
  }

  /** Opens one TCP connection to a port of a pod. */
  async portForward(name: string, port: number, options: PortForwardOptions = {}): Promise<Duplex> {
    return (await this.#streams(name)).portForward(port, options);
  }

  #at(subresource?: string): Endpoint {
    return new Endpoint(this.#connection, this.#paths, subresource);
  }

  #collection(selection: Selection, metadataOnly = false): Collection {
    checkVerbOptions(selection);
    return new Collection(this.#connection, this.#paths, selection, metadataOnly);
  }

  async #streams(name: string): Promise<PodStreams> {
    const { PodStreams } = await import("./pod-streams.js");
    return new PodStreams(this.#connection, this.#paths.object(name));
  }

  #typed(object: object): KubernetesObject {
    const { resource } = this.#paths;
    const { apiVersion = apiVersionOf(resource), kind = resource.kind } =
      object as Partial<KubernetesObject>;
    return { ...object, apiVersion, kind };
  }

  async #list<Item>(options: ListOptions, metadataOnly: boolean): Promise<List<Item>> {
    let items: Item[] = [];
    const resourceVersion = await this.#collection(options, metadataOnly).snapshot(options, () => {
      items = [];
      return (object) => items.push(object as Item);
    });
    return this.#listOf({ resourceVersion }, items);
  }

  #listOf<Item>(metadata: ListMeta, items: Item[]): List<Item> {
    const { resource } = this.#paths;
    return { apiVersion: apiVersionOf(resource), kind: `${resource.kind}List`, metadata, items };
  }

  #wait(
    name: string,
    goal: string,
    done: Wait["done"],
    options: WaitOptions | undefined,
  ): Promise<Stored | undefined> {
    const path = this.#paths.object(name);
    const source = this.#collection({ fieldSelector: { "metadata.name": name } });
    return wait({ source, path, goal, done }, options);
  }
}

function nameOf(object: object): string | undefined {
  return (object as { metadata?: ObjectMeta }).metadata?.name;
}
