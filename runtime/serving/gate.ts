import type { Connection } from "../client/connection.js";
import type { Resource } from "../meta/resource.js";
import { Answers } from "./answers.js";
import { Refusal } from "./refusal.js";
import { subjectAccessReviews, tokenReviews } from "./reviews.js";
import type { UserInfo } from "./user.js";

/** What a request needs leave to do: to a resource, or to a path such as `/metrics`. */
export type Attributes =
  | { readonly verb: string; readonly path: string }
  | {
      readonly verb: string;
      readonly group: string;
      readonly version?: string;
      readonly resource: string;
      readonly subresource?: string;
      readonly namespace?: string;
      readonly name?: string;
    };

/** How long a revoked token or role still works, and how long a new one may not yet. */
const YES_MS = 10_000;
const NO_MS = 1000;

const REVIEW_TIMEOUT_MS = 10_000;

/**
 * Asks the cluster who a caller is and what they may do. When the cluster cannot be asked, it
 * rejects with a `Refusal`: a 503, or a 429 if too many wait already.
 */
export class Gate {
  readonly #connection: Connection;
  readonly #users = new Answers<UserInfo | undefined>((user) => (user ? YES_MS : NO_MS));
  readonly #decisions = new Answers<boolean>((allowed) => (allowed ? YES_MS : NO_MS));

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The user whose bearer token is in an `Authorization` header, or nobody. */
  async authenticate(authorization: string | undefined): Promise<UserInfo | undefined> {
    const token = /^bearer +([!-~]+) *$/i.exec(authorization ?? "")?.[1];
    if (!token) return undefined;
    return this.#users.get(token, async () => {
      const { authenticated, user } = await this.#review(tokenReviews, { token });
      return authenticated === true && user?.username ? user : undefined;
    });
  }

  /** Whether the cluster's authorizers let a user do something. */
  allows({ username, uid, groups, extra }: UserInfo, attributes: Attributes): Promise<boolean> {
    const field = "path" in attributes ? "nonResourceAttributes" : "resourceAttributes";
    const spec = { user: username, uid, groups, extra, [field]: attributes };
    return this.#decisions.get(
      JSON.stringify(spec),
      async () => (await this.#review(subjectAccessReviews, spec)).allowed === true,
    );
  }

  async #review({ group, version, kind, plural }: Resource, spec: object): Promise<ReviewStatus> {
    try {
      const { status = {} } = await this.#connection.requestJson<{ status?: ReviewStatus }>({
        method: "POST",
        path: `/apis/${group}/${version}/${plural}`,
        body: { apiVersion: `${group}/${version}`, kind, spec },
        timeoutMs: REVIEW_TIMEOUT_MS,
      });
      return status;
    } catch (cause) {
      throw new Refusal(503, `The server could not make a ${kind} of this request`, { cause });
    }
  }
}

interface ReviewStatus {
  readonly authenticated?: boolean;
  readonly user?: UserInfo;
  readonly allowed?: boolean;
}
