import type { Admission, Call, Target, Write } from "../../../apiserver/api.js";
import { forbidden, StatusError } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { ObjectMeta, UnknownObject } from "../../../meta/object.js";
import type { StatusDetails } from "../../../meta/status.js";
import { deepEqual, isObject } from "../../../util/json.js";
import { createLogger } from "../../../util/logger.js";
import type { AdmissionHook } from "../../../webhook/hooks.js";
import type { AdmissionRequest, Operation } from "../../../webhook/review.js";
import type { Webhooks } from "../../../webhook/webhooks.js";
import { Dispatch } from "../../webhook/dispatch.js";
import { inSelectedNamespace } from "../../webhook/matching.js";
import type { Turn } from "../turn.js";

const OPTIONS_KINDS = { CREATE: "Create", UPDATE: "Update", DELETE: "Delete", CONNECT: "" };

/** Puts a fake's writes before the handlers of a `Webhooks`. */
export class WebhookAdmission implements Admission {
  readonly #webhooks: Webhooks;
  readonly #store: MemoryStore;
  readonly #turn: Turn;
  readonly #logger = createLogger();

  constructor(webhooks: Webhooks, store: MemoryStore, turn: Turn) {
    this.#webhooks = webhooks;
    this.#store = store;
    this.#turn = turn;
  }

  async mutate(target: Target, write: Write): Promise<UnknownObject | void> {
    const object = await this.#review("mutate", target, write);
    if (object !== write.object) return object;
  }

  async validate(target: Target, write: Write): Promise<void> {
    await this.#review("validate", target, write);
  }

  async #review(
    phase: "mutate" | "validate",
    target: Target,
    write: Write,
  ): Promise<UnknownObject | undefined> {
    // An eviction deletes its pod, and webhooks are not told of that.
    if (write.operation === "DELETE" && target.subresource) return undefined;
    const { catalog } = target.api;
    const dispatch = new Dispatch(this.#webhooks, requestFor(target, write), {
      logger: this.#logger,
      convert(object, apiVersion) {
        if (object.apiVersion === apiVersion) return object;
        const kind = catalog.of({ apiVersion, kind: object.kind });
        if (kind) return kind.convert(object);
        throw target.api.notServed(`${object.kind} of ${apiVersion}, which a webhook asks for`);
      },
      decode: (object) =>
        target.subresource ? object : target.kind.type.decode(object, [], spoilt),
      sends: (hook, request) => this.#sends(target, hook, request),
      waitFor: (answer) => this.#turn.stepAside(answer),
    });
    await dispatch[phase]();
    target.warnings.push(...dispatch.warnings);
    if (!dispatch.denial) return (dispatch.request.object as UnknownObject | null) ?? undefined;
    const { code = 400, reason = "", message, details } = dispatch.denial.status;
    const who = `admission webhook "${dispatch.denial.webhook}"`;
    throw new StatusError(
      code,
      reason,
      `${who} denied the request: ${message}`,
      details && withoutEmpty(details),
    );
  }

  async #sends(target: Target, hook: AdmissionHook, request: AdmissionRequest): Promise<boolean> {
    if (!inSelectedNamespace(hook, request, this.#labelsOf)) return false;
    const { matchConditions, failurePolicy } = hook.settings;
    if (!matchConditions?.length) return true;
    const { meetsConditions } = await import("./conditions.js");
    const outcome = meetsConditions(matchConditions, request);
    if (typeof outcome === "boolean") return outcome;
    if (failurePolicy === "Ignore") return false;
    throw forbidden(target.kind.resource, request.name ?? "", outcome.failure);
  }

  /** A namespace that has no object has the label that every namespace gets. */
  readonly #labelsOf = (name: string): ObjectMeta["labels"] =>
    this.#store.get("namespaces", name)?.metadata.labels ?? { "kubernetes.io/metadata.name": name };
}

/** The server reads a denial into a Go struct, which leaves out what is empty. */
function withoutEmpty(details: StatusDetails): StatusDetails {
  return Object.fromEntries(
    Object.entries(details).filter(([, value]) => value !== "" && !deepEqual(value, [])),
  );
}

function spoilt(why: string): StatusError {
  return new StatusError(500, "InternalError", `Internal error occurred: ${why}`);
}

/** The options that the client gave. The cluster's own writes are no calls, and have none. */
function optionsOf({ query, body }: Partial<Call>, operation: Operation): object {
  if (operation === "DELETE") return isObject(body) ? body : {};
  const given = [...(query ?? [])].filter(([name]) => /^field(Manager|Validation)$/.test(name));
  return Object.fromEntries(given);
}

function requestFor(target: Target, { operation, object, old }: Write): AdmissionRequest {
  const { kind: served, subresource, user, dryRun } = target;
  const { group, version, plural, kind: own } = served.resource;
  const kind = { group, version, kind: own, ...served.subresource(subresource)?.takes };
  const resource = { group, version, resource: plural };
  const name = target.name || object?.metadata.name;
  const namespace = served.table === "namespaces" ? name : target.namespace;
  const options = {
    apiVersion: "meta.k8s.io/v1",
    kind: `${OPTIONS_KINDS[operation]}Options`,
    ...optionsOf(target, operation),
    ...(dryRun && { dryRun: ["All"] }),
  };
  return {
    uid: crypto.randomUUID(),
    operation,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    ...(subresource && { subResource: subresource, requestSubResource: subresource }),
    ...(name && { name }),
    ...(namespace && { namespace }),
    userInfo: user,
    dryRun,
    object: object ?? null,
    oldObject: old ?? null,
    options,
  };
}
