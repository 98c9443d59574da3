import { StatusError } from "../../apiserver/status.js";

/** Refuses what a real server would do, so that no test passes on a made-up answer. */
export function notSimulated(what: string): StatusError {
  const message = `FakeServer does not simulate ${what}. Answer the request with server.always(match).reply(...), or test against startControlPlane().`;
  return new StatusError(501, "NotImplemented", message);
}
