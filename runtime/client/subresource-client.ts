import type { Subresource } from "../meta/resource.js";
import type { DeepReadonly, OptionalTypeMeta, Without } from "../meta/views.js";
import type { ObjectMeta } from "../meta/object.js";
import type { Endpoint } from "./endpoint.js";
import type { GetOptions, Patch, PatchOptions, PatchType, WriteOptions } from "./options.js";

/** A subresource's body, in which the name may be left to the client. */
export type BodyInput<Body> = DeepReadonly<Without<Body, "apiVersion" | "kind" | "metadata">> &
  OptionalTypeMeta<Body> & { readonly metadata?: DeepReadonly<ObjectMeta> };

/** The client of a subresource, with only the verbs that it has. */
export type SubresourceClientFor<S extends Subresource> = Pick<
  SubresourceClient<S["body"]>,
  S["verbs"] & keyof SubresourceClient<unknown>
>;

/** The verbs of a subresource such as `token` or `binding`. Each takes the name of the parent object. */
export class SubresourceClient<Body> {
  readonly #endpoint: Endpoint;

  /** @internal */
  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** Reads the subresource. */
  async get(name: string, options?: GetOptions): Promise<Body> {
    return this.#endpoint.get(name, options);
  }

  /** Posts to the subresource. Some, such as `binding`, answer with nothing of use. */
  async create(name: string, body: BodyInput<Body>, options?: WriteOptions): Promise<Body> {
    return this.#endpoint.create(name, named(name, body), options);
  }

  /** Replaces the subresource. */
  async update(name: string, body: BodyInput<Body>, options?: WriteOptions): Promise<Body> {
    return this.#endpoint.update(name, named(name, body), options);
  }

  /** Patches the subresource, with a merge patch unless `type` says otherwise. */
  async patch<Type extends PatchType = "merge">(
    name: string,
    patch: Patch<Body, NoInfer<Type>>,
    options?: PatchOptions<Type>,
  ): Promise<Body> {
    return this.#endpoint.patch(name, patch, options);
  }
}

function named(name: string, body: { readonly metadata?: object | undefined }): object {
  return { ...body, metadata: { name, ...body.metadata } };
}
