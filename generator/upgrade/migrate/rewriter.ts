import type { Connection } from "../../../runtime/client/connection.js";
import type { ResourceClient } from "../../../runtime/client/resource-client.js";
import { retryOnConflict } from "../../../runtime/client/retry-on-conflict.js";
import type { CrdVersion } from "../../../runtime/manifests/index.js";
import type { ManagedFieldsEntry, UnknownObject } from "../../../runtime/meta/object.js";
import { byVersionPriority } from "../../../runtime/meta/versions.js";
import type { Stored } from "../../../runtime/meta/views.js";
import { SchemaNode } from "../../../runtime/schema/schema-node.js";
import { type ApiError, isApiError } from "../../../runtime/transport/api-error.js";
import type { Fields } from "../../../runtime/util/json.js";
import { type LiveDefinition, objectClient, PAGE_SIZE } from "../cluster.js";
import { declaredPart, describeFault, lostPaths } from "../object-faults.js";
import { withoutValues } from "../printable.js";
import { type View, withMovedOwners } from "./owners.js";

/** Why an object was left as it was. */
export interface Refusal {
  readonly reason: string;
  /** The server or a webhook failed, rather than said no. */
  readonly isOutage?: boolean;
}

type Live = Stored<UnknownObject>;

const ATTEMPTS = 20;

/** Writes the objects of one CRD anew, so that the server stores them at its storage version. */
export class Rewriter {
  readonly #connection: Connection;
  readonly #definition: LiveDefinition;
  readonly #allowsLoss: boolean;
  /** The version that writes go through. The storage version need not be served. */
  readonly #target: CrdVersion;
  /** The other versions that objects may be stored at, as far as they are served. */
  readonly #earlier: readonly CrdVersion[];
  /** The API versions that are here to stay, and that managedFields may go on naming. */
  readonly #lasting: ReadonlySet<unknown>;

  constructor(connection: Connection, definition: LiveDefinition, allowsLoss: boolean) {
    this.#connection = connection;
    this.#definition = definition;
    this.#allowsLoss = allowsLoss;
    const served = definition.crd.spec.versions
      .filter(({ served }) => served)
      .sort((a, b) => byVersionPriority(a.name, b.name));
    const target = (this.#target = served.find(({ storage }) => storage) ?? served[0]!);
    this.#earlier = served.filter(
      (it) => !it.storage && definition.storedVersions.includes(it.name),
    );
    const newer = served
      .slice(0, served.indexOf(target))
      .filter((each) => !each.deprecated && !this.#earlier.includes(each));
    this.#lasting = new Set([target, ...newer].map((each) => this.#apiVersion(each)));
  }

  /** Every object, at the old version if possible: there, one that cannot be converted fails no page. */
  objects(): AsyncIterable<Live> {
    return this.#client(this.#earlier[0] ?? this.#target).iterate({ pageSize: PAGE_SIZE });
  }

  /** Rewrites one object. Throws only if the server cannot be reached. */
  async rewrite(listed: Live): Promise<Refusal | "rewritten" | "deleted"> {
    let known: Live | undefined = listed;
    try {
      return await retryOnConflict(
        () => {
          const first = known;
          known = undefined;
          return this.#attempt(listed.metadata, first);
        },
        { attempts: ATTEMPTS },
      );
    } catch (error) {
      if (!isApiError(error)) throw error;
      // A missing namespace or version is a 404 too, and the object is then still stored.
      const { name, kind } = error.status.details ?? {};
      const isOwn =
        name === listed.metadata.name && kind === this.#definition.crd.spec.names.plural;
      return error.reason === "NotFound" && isOwn ? "deleted" : this.#refusalOf(error, listed);
    }
  }

  async #attempt(
    { name, namespace }: Live["metadata"],
    listed: Live | undefined,
  ): Promise<Refusal | "rewritten"> {
    const at = (version: CrdVersion): ResourceClient<UnknownObject> =>
      this.#client(version, namespace);
    const read = async (version: CrdVersion): Promise<Live> =>
      listed?.apiVersion === this.#apiVersion(version) ? listed : at(version).get(name);

    const { metadata } = listed ?? (await read(this.#target));
    const { managedFields = [], resourceVersion } = metadata;
    const mustMove = ({ apiVersion }: ManagedFieldsEntry): boolean =>
      !this.#lasting.has(apiVersion);

    // After a conflict there is nothing left to protect: the other write has converted the object.
    for (const version of listed && !this.#allowsLoss ? this.#earlier : []) {
      const [before, after] = await Promise.all([
        read(version),
        at(version).patch(name, { metadata: { resourceVersion } }, { dryRun: true }),
      ]);
      const content = (object: Fields): Fields => ({ ...object, metadata: undefined });
      const [lost] = lostPaths(content(before), content(after));
      if (lost === undefined) continue;
      const path = declaredPart(lost, [version.schema.openAPIV3Schema]);
      return {
        reason: `${path} of ${version.name} would be lost; convert it, or give --allow-loss`,
      };
    }

    // An empty patch changes no field, so it can overwrite nobody's edit.
    let patch = {};
    if (managedFields.some(mustMove)) {
      const view = async (version: CrdVersion): Promise<View> => ({
        apiVersion: this.#apiVersion(version),
        object: await read(version),
        node: SchemaNode.ofObject(version.schema.openAPIV3Schema, {}),
      });
      const named = new Set(managedFields.filter(mustMove).map(({ apiVersion }) => apiVersion));
      const sources = this.#definition.crd.spec.versions.filter(
        (each) => each.served && named.has(this.#apiVersion(each)),
      );
      const [target, ...views] = await Promise.all([this.#target, ...sources].map(view));
      const moved = withMovedOwners(managedFields, mustMove, target!, views);
      patch = { metadata: { resourceVersion, managedFields: moved } };
    }
    const written = await at(this.#target).patch(name, patch);
    const straggler = written.metadata.managedFields?.find(mustMove);
    if (!straggler) return "rewritten";
    return { reason: `${straggler.manager} still writes it at ${straggler.apiVersion}` };
  }

  #refusalOf({ reason, code, status, message }: ApiError, object: Live): Refusal {
    if (reason === "Conflict") return { reason: `it changed ${ATTEMPTS} times while it was read` };
    const causes = reason === "Invalid" ? (status.details?.causes ?? []) : [];
    const schemas = this.#definition.crd.spec.versions.map(({ schema }) => schema.openAPIV3Schema);
    // The server quotes the values that it finds invalid.
    const faults = new Set(causes.flatMap((it) => (it.field ? describeFault(it, ...schemas) : [])));
    if (faults.size > 0) return { reason: [...faults].join("; ") };
    return { reason: withoutValues(status.message ?? message, object), isOutage: code >= 500 };
  }

  #client({ name }: CrdVersion, namespace?: string): ResourceClient<UnknownObject> {
    return objectClient(this.#connection, this.#definition.crd, name, namespace);
  }

  #apiVersion({ name }: CrdVersion): string {
    return `${this.#definition.crd.spec.group}/${name}`;
  }
}
