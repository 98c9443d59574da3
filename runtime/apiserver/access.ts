import type { UserInfo } from "../webhook/review.js";
import type { Route } from "./request.js";
import { forbidden, type StatusError } from "./status.js";

/** What a request needs leave to do. Strings are empty where they do not apply. */
export interface Access extends Omit<Route, "verb" | "version"> {
  readonly verb: string;
}

const ONE_NAME = /(?:^|,)metadata\.name==?([^,]+)/;

/** What an authorizer is asked about a request. */
export function accessOf(route: Route, query: URLSearchParams): Access {
  const { verb } = route;
  if (verb !== "list" && verb !== "watch") return route;
  return { ...route, name: ONE_NAME.exec(query.get("fieldSelector") ?? "")?.[1] ?? "" };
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
