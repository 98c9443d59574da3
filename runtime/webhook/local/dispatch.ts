import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf } from "../../meta/resource.js";
import type { Status } from "../../meta/status.js";
import { deepEqual } from "../../util/json.js";
import type { Logger } from "../../util/logger.js";
import { Admission, type AdmissionResponse } from "../admission.js";
import type { PatchOperation } from "../draft.js";
import type { AdmissionHook } from "../hooks.js";
import type { AdmissionRequest } from "../review.js";
import type { Webhooks } from "../webhooks.js";
import { versionSentTo } from "./matching.js";
import { sent } from "./wire.js";

/** The part of the apiserver that calls webhooks. */
export interface Caller {
  readonly logger: Logger;
  /** An object at another version of its kind. */
  convert(object: UnknownObject, apiVersion: string): UnknownObject;
  /** What the server makes of an object that a handler has edited. */
  decode?(object: UnknownObject): UnknownObject;
  /** Has the last word on whether a webhook gets a request that its rules match. */
  sends?(hook: AdmissionHook, request: AdmissionRequest): boolean | Promise<boolean>;
  /** Waits for a handler that is asynchronous. */
  waitFor?<T>(answer: Promise<T>): Promise<T>;
}

/** Takes one request to the admission webhooks that match it, as an apiserver does. */
export class Dispatch {
  /** Its object is as the webhooks so far have left it. */
  request: AdmissionRequest;
  readonly patch: PatchOperation[] = [];
  readonly warnings: string[] = [];
  /** The first denial. */
  denial: { readonly webhook: string; readonly status: Status } | undefined;
  readonly #hooks: AdmissionHook[];
  readonly #caller: Caller;

  constructor(webhooks: Webhooks, request: AdmissionRequest, caller: Caller) {
    this.#hooks = [...webhooks.hooks.values()].filter((hook) => hook.type === "admission");
    this.request = request;
    this.#caller = caller;
  }

  /** Calls the mutating webhooks in order, and then once more those that asked to see later changes. */
  async mutate(): Promise<void> {
    const upToDate = new Set<AdmissionHook>();
    const outdated = new Set<AdmissionHook>();
    let hasChanged = false;
    for (const again of [false, true]) {
      if (again && !hasChanged) return;
      for (const hook of this.#hooks) {
        // The server matches every webhook again, so a condition can fail on the changed object.
        const request = hook.mutating && (await this.#requestFor(hook));
        if (!request || (again && !outdated.has(hook))) continue;
        const before = this.request.object;
        await this.#call(hook, request);
        if (this.denial) return;
        if (!deepEqual(before, this.request.object)) {
          hasChanged = true;
          for (const each of upToDate) outdated.add(each);
        }
        if (hook.settings.reinvocationPolicy === "IfNeeded") upToDate.add(hook);
      }
    }
  }

  /** Calls every validating webhook, even after a denial. */
  async validate(): Promise<void> {
    for (const hook of this.#hooks) {
      const request = !hook.mutating && (await this.#requestFor(hook));
      if (request) await this.#call(hook, request);
    }
  }

  /** The request as a webhook would get it, if it matches. */
  async #requestFor(hook: AdmissionHook): Promise<AdmissionRequest | undefined> {
    const version = versionSentTo(hook, this.request);
    if (version === undefined) return undefined;
    const request = this.#atVersion(version);
    return ((await this.#caller.sends?.(hook, request)) ?? true) ? request : undefined;
  }

  async #call(hook: AdmissionHook, request: AdmissionRequest): Promise<void> {
    const caller = this.#caller;
    const admission = new Admission(hook, sent(request), caller.logger);
    const answer = admission.decide();
    const response: AdmissionResponse =
      answer instanceof Promise ? await (caller.waitFor?.(answer) ?? answer) : answer;
    this.warnings.push(...(response.warnings ?? []));
    if (response.status) this.denial ??= { webhook: hook.name, status: response.status };
    if (response.patch && admission.draft) {
      this.patch.push(...sent(admission.draft.changes()));
      const edited = caller.convert(sent(admission.draft.value), apiVersionOf(this.request.kind));
      this.request = { ...this.request, object: caller.decode?.(edited) ?? edited };
    }
  }

  #atVersion(version: string): AdmissionRequest {
    const { request } = this;
    const { kind, resource } = request;
    if (version === resource.version) return request;
    const moved = { ...request, resource: { ...resource, version } };
    // The body of a subresource such as `scale` is the same at every version.
    if (kind.group !== resource.group) return moved;
    const apiVersion = apiVersionOf({ group: kind.group, version });
    const convert = (object: unknown): UnknownObject | null =>
      object ? this.#caller.convert(object as UnknownObject, apiVersion) : null;
    return {
      ...moved,
      kind: { ...kind, version },
      object: convert(request.object),
      oldObject: convert(request.oldObject),
    };
  }
}
