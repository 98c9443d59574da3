import type { KubernetesObject } from "../meta/object.js";
import type { HttpHeaders, HttpRequest } from "../transport/transport.js";
import type { RestClient } from "./rest-client.js";
import { encodeApply, encodeJson } from "../meta/encode.js";
import type { WriteTarget } from "./observer.js";
import type {
  ApplyOptions,
  DeleteOptions,
  GetOptions,
  PatchOptions,
  PatchType,
  RequestOptions,
  WriteOptions,
} from "./options.js";
import type { Paths, Query } from "./paths.js";

const PATCH_TYPES: Readonly<Record<PatchType, string>> = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

const METHODS: Readonly<Record<WriteTarget["verb"], HttpRequest["method"]>> = {
  create: "POST",
  update: "PUT",
  patch: "PATCH",
  apply: "PATCH",
  delete: "DELETE",
  deletecollection: "DELETE",
};

interface Write {
  verb: WriteTarget["verb"];
  name?: string | undefined;
  path: string;
  query?: Query | undefined;
  contentType?: string;
  body: string;
}

/** The requests for single objects of a resource, or of one of its subresources. It knows no types. */
export class Endpoint {
  readonly #connection: RestClient;
  readonly #paths: Paths;
  readonly #subresource: string | undefined;

  constructor(connection: RestClient, paths: Paths, subresource?: string) {
    this.#connection = connection;
    this.#paths = paths;
    this.#subresource = subresource;
  }

  get<T>(
    name: string,
    { resourceVersion, signal, timeoutMs }: GetOptions = {},
    headers?: HttpHeaders,
  ): Promise<T> {
    return this.#connection.requestJson({
      path: this.#path(name),
      query: { resourceVersion },
      headers,
      signal,
      timeoutMs,
    });
  }

  /** `name` is that of the parent, for a subresource. */
  create<T>(name: string | undefined, body: object, options: WriteOptions = {}): Promise<T> {
    const path = this.#subresource === undefined ? this.#paths.collection() : this.#path(name);
    return this.#write(
      { verb: "create", name, path, query: this.#query(options), body: encodeJson(body) },
      options,
    );
  }

  update<T>(name: string | undefined, body: object, options: WriteOptions = {}): Promise<T> {
    return this.#write(
      {
        verb: "update",
        name,
        path: this.#path(name),
        query: this.#query(options),
        body: encodeJson(body),
      },
      options,
    );
  }

  patch<T>(name: string, patch: unknown, options: PatchOptions = {}): Promise<T> {
    const { type = "merge" } = options;
    if (!Object.hasOwn(PATCH_TYPES, type))
      throw new TypeError(`A patch's type is merge, json or strategic, not "${type}"`);
    if (typeof patch !== "object" || patch === null || Array.isArray(patch) !== (type === "json")) {
      throw new TypeError('A patch is an object, or a list of operations with { type: "json" }');
    }
    const write = {
      name,
      path: this.#path(name),
      query: this.#query(options),
      contentType: PATCH_TYPES[type],
    };
    return this.#write({ verb: "patch", ...write, body: encodeJson(patch) }, options);
  }

  apply<T>(object: KubernetesObject, options: ApplyOptions): Promise<T> {
    const name = object.metadata?.name;
    const query = { ...this.#query(options), force: options.force || undefined };
    const write = {
      name,
      path: this.#path(name),
      query,
      contentType: "application/apply-patch+yaml",
    };
    return this.#write({ verb: "apply", ...write, body: encodeApply(object) }, options);
  }

  delete<T>(name: string, options: DeleteOptions = {}): Promise<T> {
    return this.#write(
      { verb: "delete", name, path: this.#path(name), body: encodeJson(deleteBody(options)) },
      options,
    );
  }

  deleteCollection(query: Query, options: DeleteOptions): Promise<unknown> {
    return this.#write(
      {
        verb: "deletecollection",
        path: this.#paths.collection(),
        query,
        body: encodeJson(deleteBody(options)),
      },
      options,
    );
  }

  #path(name: string | undefined): string {
    return this.#paths.object(name, this.#subresource);
  }

  #query({
    dryRun,
    fieldManager = this.#connection.fieldManager,
    fieldValidation,
  }: WriteOptions): Query {
    return { dryRun: dryRun ? "All" : undefined, fieldManager, fieldValidation };
  }

  #write<T>(write: Write, options: WriteOptions): Promise<T> {
    const done = this.#send<T>(write, options);
    this.#connection.reportWriteBegun(done);
    return done;
  }

  async #send<T>(
    write: Write,
    { dryRun, signal, timeoutMs }: RequestOptions & Pick<WriteOptions, "dryRun">,
  ): Promise<T> {
    const { verb, name, path, query, contentType, body } = write;
    const headers = contentType ? { "content-type": contentType } : undefined;
    const result = await this.#connection.requestJson<T & KubernetesObject>({
      method: METHODS[verb],
      path,
      query,
      headers,
      body,
      signal,
      timeoutMs,
    });
    if (!dryRun) {
      const { resource, namespace } = this.#paths;
      const where = { namespace: typeof namespace === "string" ? namespace : undefined, name };
      this.#connection.reportWrite({
        verb,
        resource,
        ...where,
        subresource: this.#subresource,
        body,
        result,
      });
    }
    return result;
  }
}

/** Every option goes in the body: when a delete has one, the server ignores the query, `dryRun` included. */
export function deleteBody({
  dryRun,
  preconditions,
  propagationPolicy,
  gracePeriodSeconds,
}: DeleteOptions): object {
  return {
    dryRun: dryRun ? ["All"] : undefined,
    preconditions,
    propagationPolicy,
    gracePeriodSeconds,
  };
}
