import type { Connection } from "../client/connection.js";
import type { UnknownObject } from "../meta/object.js";
import { isApiError } from "../transport/api-error.js";
import { clientOf, type Member } from "./plan.js";

/** From this many objects of a kind in a namespace, one list costs the server less than a read of each. */
const WORTH_A_LIST = 32;

interface Listed {
  readonly objects: ReadonlyMap<string, UnknownObject>;
  /** What it lacks does not exist. */
  readonly isWhole: boolean;
}

/** Reads what the server has of a set's objects, before they are applied. */
export class LiveObjects {
  readonly #connection: Connection;
  readonly #counts = new Map<string, number>();
  readonly #lists = new Map<string, Promise<Listed | undefined>>();

  constructor(connection: Connection, members: readonly Member[]) {
    this.#connection = connection;
    for (const key of members.map(collectionOf))
      this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
  }

  async find(member: Member): Promise<UnknownObject | undefined> {
    const { name } = member.object.metadata;
    if (!name) return undefined;
    const key = collectionOf(member);
    const count = this.#counts.get(key) ?? 0;
    // A list of Secrets would bring other people's too.
    if (count >= WORTH_A_LIST && member.groupKind !== "Secret" && !this.#lists.has(key))
      this.#lists.set(key, this.#list(member, count));
    const listed = await this.#lists.get(key);
    if (listed?.isWhole || listed?.objects.has(name)) return listed.objects.get(name);
    return clientOf(this.#connection, member).find(name);
  }

  /** One page, since the set may be a small part of the collection. Nothing, for a user who may not list. */
  async #list(member: Member, count: number): Promise<Listed | undefined> {
    try {
      const page = await clientOf(this.#connection, member).listPage({ limit: 2 * count });
      const objects = new Map(page.items.map((each) => [each.metadata.name, each]));
      return { objects, isWhole: !page.metadata.continue };
    } catch (error) {
      if (isApiError(error)) return undefined;
      throw error;
    }
  }
}

function collectionOf({ groupKind, resource, object }: Member): string {
  return `${groupKind} ${resource.version} ${object.metadata.namespace}`;
}
