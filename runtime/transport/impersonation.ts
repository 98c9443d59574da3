import type { HttpHeaders } from "./transport.js";

/** Another identity to act as. The real one needs the `impersonate` verb. */
export interface Impersonation {
  /** The user's name. */
  user: string;
  /** The user's uid. */
  uid?: string | undefined;
  /** The groups to act in. */
  groups?: readonly string[] | undefined;
  /** More attributes, such as scopes. */
  extra?: Readonly<Record<string, readonly string[]>> | undefined;
}

/** The headers that ask for an impersonation. */
export function impersonationHeaders(identity: Impersonation | undefined): HttpHeaders {
  if (!identity) return {};
  const { user, uid, groups, extra = {} } = identity;
  // With an empty name the server would act as the real, usually stronger, identity.
  if (!user) throw new TypeError("Impersonation needs a user name");
  if (![groups ?? [], ...Object.values(extra)].every(Array.isArray))
    throw new TypeError("Impersonation needs lists as its groups, and as the values of extra");
  const headers: Record<string, string | string[]> = { "impersonate-user": headerValue(user) };
  if (uid) headers["impersonate-uid"] = headerValue(uid);
  if (groups?.length) headers["impersonate-group"] = groups.map(headerValue);
  for (const [key, values] of Object.entries(extra)) {
    // Header names lose their case and take few characters, so the server unescapes them.
    const escaped = key.replace(/[^a-z0-9._-]/gu, (each) =>
      Buffer.from(each).toString("hex").replace(/../g, "%$&"),
    );
    headers[`impersonate-extra-${escaped}`] = values.map(headerValue);
  }
  return headers;
}

/** Text as a header's value. HTTP/2 drops an invalid header silently, so it is refused here. */
export function headerValue(text: string): string {
  if (/\p{Cc}|^\s|\s$/u.test(text)) {
    throw new TypeError(
      "A header's value cannot hold control characters, or begin or end with a space",
    );
  }
  return Buffer.from(text).toString("latin1");
}
