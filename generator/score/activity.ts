import { joinKey } from "../../runtime/meta/keys.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import type { AuditedPlane, Request } from "./plane.js";

const WRITES = new Set(["create", "update", "patch", "delete", "deletecollection"]);
/** A Lease is renewed for ever, and a review stores nothing. */
const ROUTINE_GROUPS = /^(coordination|authentication|authorization)\.k8s\.io$/;

/** What one operator has asked of the apiserver since this was made. */
export class Activity {
  readonly #plane: AuditedPlane;
  readonly #user: string;
  readonly #writes: Request[] = [];
  readonly #refused: Request[] = [];
  #read: number;

  constructor(plane: AuditedPlane, namespace: string, serviceAccount: string) {
    this.#plane = plane;
    this.#user = `system:serviceaccount:${namespace}:${serviceAccount}`;
    this.#read = plane.requests().length;
  }

  /** Its attempts to change an object, in order. */
  get writes(): readonly Request[] {
    this.#catchUp();
    return this.#writes;
  }

  /** The requests that RBAC refused. */
  get refused(): readonly Request[] {
    this.#catchUp();
    return this.#refused;
  }

  #catchUp(): void {
    const all = this.#plane.requests();
    for (const request of all.slice(this.#read)) {
      const { user, verb, objectRef, requestURI, annotations } = request;
      if (user.username !== this.#user) continue;
      if (annotations?.["authorization.k8s.io/decision"] === "forbid") this.#refused.push(request);
      const isRoutine =
        ROUTINE_GROUPS.test(objectRef?.apiGroup ?? "") || /[?&]dryRun=/.test(requestURI);
      if (objectRef && WRITES.has(verb) && !isRoutine) this.#writes.push(request);
    }
    this.#read = all.length;
  }
}

/** What a request was for, such as `deployments.apps/scale`. */
export function resourceOf({ objectRef, requestURI }: Request): string {
  if (!objectRef) return requestURI.replace(/\?.*/, "");
  const { apiGroup: group = "", resource: plural, subresource } = objectRef;
  return qualifiedName({ group, plural }) + (subresource ? `/${subresource}` : "");
}

/** The resource and the object that a request was for. Each Event has another name. */
export function targetOf(request: Request): string {
  const { namespace, name, resource } = request.objectRef ?? {};
  const isNamed = name && resource !== "events";
  return isNamed ? `${resourceOf(request)} ${joinKey(namespace, name)}` : resourceOf(request);
}
