import type { UnknownObject } from "../../meta/object.js";
import type { StatusDetails } from "../../meta/status.js";
import { deepEqual, isObject } from "../../util/json.js";
import type { AdmissionHook } from "../../webhook/hooks.js";
import { type Caller, Dispatch } from "../../webhook/local/dispatch.js";
import type { AdmissionRequest, Operation } from "../../webhook/review.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import type { Admission, Call, Target, Write } from "../api.js";
import { StatusError } from "../status.js";

const OPTIONS_KINDS = { CREATE: "Create", UPDATE: "Update", DELETE: "Delete", CONNECT: "" };

/** How a server calls its handlers. */
export interface HookCaller extends Pick<Caller, "logger" | "waitFor"> {
  /** Has the last word on whether a handler gets a request that its rules match. */
  sends?(target: Target, hook: AdmissionHook, request: AdmissionRequest): Promise<boolean>;
}

/** Puts writes before the handlers of a `Webhooks`, within this process. */
export class HookAdmission implements Admission {
  readonly #webhooks: Webhooks;
  readonly #caller: HookCaller;

  constructor(webhooks: Webhooks, caller: HookCaller) {
    this.#webhooks = webhooks;
    this.#caller = caller;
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
      ...this.#caller,
      convert(object, apiVersion) {
        if (object.apiVersion === apiVersion) return object;
        const kind = catalog.of({ apiVersion, kind: object.kind });
        if (kind) return kind.convert(object);
        throw target.api.notServed(`${object.kind} of ${apiVersion}, which a webhook asks for`);
      },
      decode: (object) =>
        target.subresource ? object : target.kind.type.decode(object, [], spoilt),
      sends: (hook, request) => this.#caller.sends?.(target, hook, request) ?? true,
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
