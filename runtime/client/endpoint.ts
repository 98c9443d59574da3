import type { KubernetesObject } from "../meta/object.js";
import type { HttpHeaders, HttpRequest } from "../transport/transport.js";
import type { RestClient } from "./rest-client.js";
import { encodeApply } from "../meta/encode.js";
import type {
  ApplyOptions,
  DeleteOptions,
  GetOptions,
  PatchOptions,
  PatchType,
  WriteOptions,
} from "./options.js";
import type { Paths, Query } from "./paths.js";
import { checkVerbOptions } from "./verb-options.js";
import type { SendWrite, Write } from "./write.js";

const PATCH_TYPES: Readonly<Record<PatchType, string>> = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

const METHODS: Readonly<Record<Write["verb"], HttpRequest["method"]>> = {
  create: "POST",
  update: "PUT",
  patch: "PATCH",
  apply: "PATCH",
  delete: "DELETE",
  deletecollection: "DELETE",
};

/** What a verb knows of its write. The endpoint adds the rest. */
type WriteCall = Pick<Write, "verb" | "name" | "path" | "query" | "contentType" | "body">;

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

  get<T>(name: string, options: GetOptions = {}, headers?: HttpHeaders): Promise<T> {
    checkVerbOptions(options);
    const { resourceVersion, signal, timeoutMs } = options;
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
    return this.#write({ verb: "create", name, path, body }, options);
  }

  update<T>(name: string | undefined, body: object, options: WriteOptions = {}): Promise<T> {
    return this.#write({ verb: "update", name, path: this.#path(name), body }, options);
  }

  patch<T>(name: string, body: unknown, options: PatchOptions = {}): Promise<T> {
    const { type = "merge" } = options;
    if (!Object.hasOwn(PATCH_TYPES, type))
      throw new TypeError(`A patch's type is merge, json or strategic, not "${type}"`);
    if (typeof body !== "object" || body === null || Array.isArray(body) !== (type === "json")) {
      throw new TypeError('A patch is an object, or a list of operations with { type: "json" }');
    }
    const [path, contentType] = [this.#path(name), PATCH_TYPES[type]];
    return this.#write({ verb: "patch", name, path, contentType, body }, options);
  }

  apply<T>(body: KubernetesObject, options: ApplyOptions): Promise<T> {
    const name = body.metadata?.name;
    const [path, contentType] = [this.#path(name), "application/apply-patch+yaml"];
    const query = { force: options.force || undefined };
    return this.#write({ verb: "apply", name, path, query, contentType, body }, options);
  }

  delete<T>(name: string, options: DeleteOptions = {}): Promise<T> {
    const body = deleteBody(options);
    return this.#write({ verb: "delete", name, path: this.#path(name), body }, options);
  }

  deleteCollection(query: Query, options: DeleteOptions): Promise<unknown> {
    const [path, body] = [this.#paths.collection(), deleteBody(options)];
    return this.#write({ verb: "deletecollection", name: undefined, path, query, body }, options);
  }

  #path(name: string | undefined): string {
    return this.#paths.object(name, this.#subresource);
  }

  #write<T>(call: WriteCall, options: WriteOptions): Promise<T> {
    checkVerbOptions(options);
    const { dryRun, fieldValidation, signal, timeoutMs } = options;
    const { resource, namespace } = this.#paths;
    const connection = this.#connection;
    const write: Write = {
      verb: call.verb,
      name: call.name,
      path: call.path,
      query: call.query,
      contentType: call.contentType,
      body: call.body,
      resource,
      namespace: typeof namespace === "string" ? namespace : undefined,
      subresource: this.#subresource,
      fieldManager: options.fieldManager ?? connection.fieldManager,
      dryRun,
    };
    if (write.verb === "apply" && !write.fieldManager) {
      throw new TypeError(
        `Applying ${resource.kind} "${write.name}" needs a fieldManager; give one in the call's options or the connection's`,
      );
    }
    const send: SendWrite = ({ verb, path, query, contentType, body, fieldManager }) => {
      const settings = { dryRun: dryRun ? "All" : undefined, fieldManager, fieldValidation };
      return connection.requestJson({
        method: METHODS[verb],
        path,
        query: METHODS[verb] === "DELETE" ? query : Object.assign(settings, query),
        headers: contentType ? { "content-type": contentType } : undefined,
        body: verb === "apply" ? encodeApply(body) : body,
        signal,
        timeoutMs,
      });
    };
    return (connection.writer?.write(write, send) ?? send(write)) as Promise<T>;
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
