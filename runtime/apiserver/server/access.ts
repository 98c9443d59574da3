import type { IncomingMessage } from "node:http";
import type { Connection } from "../../client/connection.js";
import { Gate } from "../../serving/gate.js";
import type { UserInfo } from "../../serving/user.js";
import { segmentsOf } from "../../transport/request-info.js";
import { type Access, accessDenied, accessOf, impliedAccess } from "../access.js";
import type { Admission } from "../api.js";
import type { ApiRequest } from "../request.js";
import { badRequest, StatusError } from "../status.js";
import type { FrontProxy } from "./front-proxy.js";

/** Decides who gets in. As admission, it checks what only shows once the object has been looked for. */
export class Doorkeeper implements Admission {
  readonly #proxy: FrontProxy;
  readonly #gate: Gate;
  /** Discovery never waits in line with objects: the main apiserver takes its 429 for an outage of the whole API. */
  readonly #pathGate: Gate;

  constructor(proxy: FrontProxy, connection: Connection) {
    this.#proxy = proxy;
    this.#gate = new Gate(connection);
    this.#pathGate = new Gate(connection);
  }

  /** The user who may make a request. Rejects with a 401 or a 403. */
  async admit(incoming: IncomingMessage, { route, query, http }: ApiRequest): Promise<UserInfo> {
    const { headers } = incoming;
    const user =
      this.#proxy.userOf(incoming) ?? (await this.#gate.authenticate(headers.authorization));
    if (!user) throw new StatusError(401, "Unauthorized", "Unauthorized");
    // To pass over these would act with the caller's own rights, which are usually greater.
    if (Object.keys(headers).some((name) => name.startsWith("impersonate-")))
      throw badRequest("impersonation works only through the main apiserver");

    if (route) await this.#require(user, accessOf(route, query));
    else {
      const [verb, path] = [http.method.toLowerCase(), `/${segmentsOf(http.path).join("/")}`];
      const message = `forbidden: User "${user.username}" cannot ${verb} path "${path}"`;
      if (!(await this.#pathGate.allows(user, { verb, path })))
        throw new StatusError(403, "Forbidden", message, {});
    }
    return user;
  }

  readonly mutate: NonNullable<Admission["mutate"]> = async (target, write) => {
    const access = impliedAccess(target, write);
    const { version } = target.kind.resource;
    if (access) await this.#require(target.user, { ...access, version });
  };

  async #require(user: UserInfo, access: Access & { version?: string }): Promise<void> {
    if (!(await this.#gate.allows(user, access))) throw accessDenied(user, access);
  }
}
