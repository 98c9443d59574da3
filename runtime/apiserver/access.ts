import type { UserInfo } from "../webhook/review.js";
import type { Call, Target, Write } from "./api.js";
import { type Route, selectedName } from "./request.js";
import { forbidden, type StatusError } from "./status.js";

/** What a request needs leave to do. Strings are empty where they do not apply. */
export interface Access extends Omit<Route, "verb" | "version"> {
  readonly verb: string;
}

/** What an authorizer is asked about a request. */
export function accessOf(route: Route, query: URLSearchParams): Access {
  const { verb } = route;
  // A create takes its name from the body, so a role for the name in the path must not allow it.
  if (verb === "create" && !route.subresource) return { ...route, name: "" };
  if (verb !== "list" && verb !== "watch") return route;
  return { ...route, name: selectedName(query) };
}

/** What else a write needs leave for: an apply or an update that finds no object creates one. */
export function impliedAccess(
  { kind, namespace, name, subresource, http }: Target & Partial<Call>,
  { operation }: Write,
): Access | undefined {
  if (operation !== "CREATE" || http?.method === "POST") return undefined;
  const { group, plural: resource } = kind.resource;
  return { verb: "create", group, resource, subresource, namespace, name };
}

/** The resource of an access as rules name it, such as `pods/status`. */
export function resourcePathOf({ resource, subresource }: Access): string {
  return subresource ? `${resource}/${subresource}` : resource;
}

/** The 403 for a user who lacks an access. */
export function accessDenied({ username }: UserInfo, access: Access): StatusError {
  const { verb, group, resource, namespace, name } = access;
  const where = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  const why = `User "${username}" cannot ${verb} resource "${resourcePathOf(access)}" in API group "${group}" ${where}`;
  return forbidden({ group, plural: resource }, name, why);
}
