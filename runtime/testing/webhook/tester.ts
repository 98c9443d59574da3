import { createLogger, type Logger } from "../../util/logger.js";
import type { KubernetesObject, UnknownObject } from "../../meta/object.js";
import { apiVersionOf, type ObjectOf, type Resource } from "../../meta/resource.js";
import type { Status } from "../../meta/status.js";
import type { DeepReadonly, Input } from "../../meta/views.js";
import type { PatchOperation } from "../../webhook/draft.js";
import type { AdmissionRequest, Operation, UserInfo } from "../../webhook/review.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { Dispatch } from "../../webhook/local/dispatch.js";
import { conversionOf, converted, sent } from "../../webhook/local/wire.js";

/** The circumstances of a request. */
export interface AdmissionRequestOptions {
  /** By default, the user `test`. */
  readonly userInfo?: UserInfo;
  /** Whether the request is a dry run. */
  readonly dryRun?: boolean;
  /** The subresource that is written, such as `status`. */
  readonly subresource?: string;
}

/** What the webhooks made of a request. */
export interface AdmissionResult<T> {
  /** Whether every webhook let it through. */
  allowed: boolean;
  /** The object after defaulting. */
  object: T;
  /** The defaulters' patches, one after another. */
  patch: PatchOperation[];
  /** What the webhooks would have the client told. */
  warnings: string[];
  /** The first denial, with its `message` and, in `details.causes`, its fields. */
  status: Status | undefined;
}

/**
 * Calls handlers as an apiserver would, with no server or TLS: those that match, defaulters first.
 * It applies no schema, and takes `namespaceSelector` and `matchConditions` as met.
 */
export class WebhookTester {
  readonly #webhooks: Webhooks;
  readonly #logger: Logger;

  constructor(webhooks: Webhooks, { logger = createLogger() }: { logger?: Logger } = {}) {
    this.#webhooks = webhooks;
    this.#logger = logger;
  }

  /** Reviews the creation of `object`. */
  create<R extends Resource>(
    resource: R,
    object: Input<ObjectOf<R>>,
    options?: AdmissionRequestOptions,
  ): Promise<AdmissionResult<ObjectOf<R>>> {
    return this.#admit(requestFor("CREATE", resource, object, undefined, options));
  }

  /** Reviews a change from `previous` to `object`. */
  update<R extends Resource>(
    resource: R,
    object: Input<ObjectOf<R>>,
    previous: Input<ObjectOf<R>>,
    options?: AdmissionRequestOptions,
  ): Promise<AdmissionResult<ObjectOf<R>>> {
    return this.#admit(requestFor("UPDATE", resource, object, previous, options));
  }

  /** Reviews the deletion of `object`. */
  delete<R extends Resource>(
    resource: R,
    object: Input<ObjectOf<R>>,
    options?: AdmissionRequestOptions,
  ): Promise<AdmissionResult<ObjectOf<R>>> {
    return this.#admit(requestFor("DELETE", resource, undefined, object, options));
  }

  /** Reviews any request, such as a `CONNECT` for a raw handler. */
  review(request: AdmissionRequest): Promise<AdmissionResult<UnknownObject | undefined>> {
    return this.#admit(request);
  }

  /** Converts a copy of `object` to the version of `to`. */
  convert<R extends Resource, T extends DeepReadonly<KubernetesObject>>(
    object: T,
    to: R,
  ): ObjectOf<R> {
    if (!conversionOf(this.#webhooks, object)) {
      throw new TypeError(`No conversion is registered for ${object.apiVersion} ${object.kind}`);
    }
    return converted(this.#webhooks, object as unknown as UnknownObject, apiVersionOf(to));
  }

  async #admit<T>(given: AdmissionRequest): Promise<AdmissionResult<T>> {
    const dispatch = new Dispatch(this.#webhooks, sent(given), {
      logger: this.#logger,
      convert: (object, apiVersion) => converted(this.#webhooks, object, apiVersion),
    });
    await dispatch.mutate();
    if (!dispatch.denial) await dispatch.validate();
    const { request, patch, warnings, denial } = dispatch;
    const object = (request.object ?? request.oldObject ?? undefined) as T;
    return { allowed: !denial, object, patch, warnings, status: denial?.status };
  }
}

function requestFor(
  operation: Operation,
  described: Resource,
  given: object | undefined,
  previous: object | undefined,
  { userInfo = { username: "test" }, dryRun = false, subresource }: AdmissionRequestOptions = {},
): AdmissionRequest {
  const { group, version, plural, scope } = described;
  const { name, namespace = "default" } = ((given ?? previous) as KubernetesObject).metadata ?? {};
  const place = scope === "Namespaced" && { namespace };
  const complete = (object: Partial<KubernetesObject> | undefined): UnknownObject | null =>
    object
      ? {
          ...object,
          apiVersion: apiVersionOf(described),
          kind: described.kind,
          metadata: { ...object.metadata, ...place },
        }
      : null;
  const kind = { group, version, kind: described.kind };
  const resource = { group, version, resource: plural };
  return {
    uid: crypto.randomUUID(),
    operation,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    ...(subresource && { subResource: subresource, requestSubResource: subresource }),
    ...(name && { name }),
    ...place,
    userInfo,
    dryRun,
    object: complete(given),
    oldObject: complete(previous),
  };
}
