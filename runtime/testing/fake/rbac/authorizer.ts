import { accessDenied, accessOf, impliedAccess } from "../../../apiserver/access.js";
import type { Admission, Target, Write } from "../../../apiserver/api.js";
import type { ApiRequest } from "../../../apiserver/request.js";
import type { StatusError } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { UserInfo } from "../../../webhook/review.js";
import { refuseEscalation } from "./escalation.js";
import { allows, checkRules, type Rules } from "./rules.js";

const ADMIN: UserInfo = { username: "admin", groups: ["system:masters", "system:authenticated"] };
const DEFAULT_USER = "system:serviceaccount:default:test";

/** Every user may ask about their own rights. */
const SELF_REVIEW = /^selfsubject(access|rules|)reviews$/;

/** Knows the users of a fake's connections, and holds those who have rules to them. */
export class Authorizer implements Admission {
  readonly #store: MemoryStore;
  readonly #rules = new WeakMap<UserInfo, Rules>();

  constructor(store: MemoryStore) {
    this.#store = store;
  }

  /** The user of a connection, who may do anything unless there are `rules`. */
  logIn(name?: string, rules?: Rules): UserInfo {
    if (rules === undefined) return name === undefined ? ADMIN : { ...ADMIN, username: name };
    checkRules(rules);
    const username = name ?? DEFAULT_USER;
    const home = /^system:serviceaccount:([^:]+):/.exec(username)?.[1];
    const accounts = home ? ["system:serviceaccounts", `system:serviceaccounts:${home}`] : [];
    const user = { username, groups: [...accounts, "system:authenticated"] };
    this.#rules.set(user, rules);
    return user;
  }

  /** Why a user may not make a request, if they may not. Discovery is open to all. */
  denialOf(user: UserInfo, { route, query }: ApiRequest): StatusError | undefined {
    const rules = this.#rules.get(user);
    if (!rules || !route || SELF_REVIEW.test(route.resource)) return undefined;
    // A Namespace is inside itself, so that a Role can allow reading it.
    const isNamespace = !route.group && route.resource === "namespaces";
    const access = accessOf(isNamespace ? { ...route, namespace: route.name } : route, query);
    return allows(rules, access) ? undefined : accessDenied(user, access);
  }

  /** Checks what only shows once the object is known. */
  validate(target: Target, write: Write): void {
    const { user } = target;
    const rules = this.#rules.get(user);
    if (!rules) return;
    refuseEscalation(this.#store, rules, target, write);
    const access = impliedAccess(target, write);
    if (access && !allows(rules, access)) throw accessDenied(user, access);
  }
}
