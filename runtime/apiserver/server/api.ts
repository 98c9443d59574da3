import { stringifyJson } from "../../meta/encode.js";
import { type Logger, withFields } from "../../util/logger.js";
import type { Api } from "../api.js";
import { Catalog } from "../kinds/catalog.js";
import { serve } from "../serve.js";
import type { Apis } from "../served/apis.js";
import { ServedHandlers } from "../served/handlers.js";
import { badRequest, noSuchPath, StatusError } from "../status.js";
import { SharedWatch } from "../storage/shared-watch.js";
import type { Storage } from "../storage/storage.js";
import type { NamespaceGuard } from "./namespaces.js";

/** What the request path serves in an `ApiServer`. */
export function apiOf(
  apis: Apis,
  maxBodyBytes: number,
  guard: NamespaceGuard | undefined,
  logger: Logger,
): Api {
  const handlers = new ServedHandlers(apis, {
    logger,
    send: (request, user) => serve(api, request, user),
  });
  const storages = new Map<string, Storage>();
  for (const [resource, { options }] of apis.served) {
    const log = withFields(logger, { resource });
    if (options.storage) storages.set(resource, shield(options.storage, maxBodyBytes, guard, log));
  }
  const api: Api = {
    build: "kubeloom",
    catalog: new Catalog(handlers.kinds),
    admission: [...(guard ? [guard] : []), ...handlers.admission],
    maxBodyBytes,
    answersInParts: true,
    backlog: { length: 0 },
    storageOf: ({ table }) => storages.get(table) as Storage,
    handlerOf: (kind, route) => handlers.handlerOf(kind, route),
    notServed: noSuchPath,
    notImplemented(what, code) {
      const message = `this server does not support ${what}`;
      if (code === 404) return noSuchPath();
      return code ? new StatusError(code, "NotAcceptable", message) : badRequest(message);
    },
  };
  return api;
}

/** Every stored key is like this. A client can ask for others, such as one with a NUL, which SQL refuses. */
const STORABLE = /^[a-z0-9./-]{0,320}$/;

/** A user's storage, spared what it need not deal with. */
function shield(
  storage: Storage,
  maxBytes: number,
  guard: NamespaceGuard | undefined,
  logger: Logger,
): Storage {
  return {
    revision: () => storage.revision(),
    get: async (key) => (STORABLE.test(key) ? storage.get(key) : undefined),
    async list(range) {
      if (!STORABLE.test(range.after))
        throw badRequest("invalid continue token: continue key is not valid");
      if (STORABLE.test(range.namespace)) return storage.list(range);
      return { objects: [], more: false };
    },
    async write(key, expected, object) {
      // Being marked as deleted makes an object larger, and must not be refused.
      const limit = object?.metadata.deletionTimestamp ? 2 * maxBytes : maxBytes;
      if (object && Buffer.byteLength(stringifyJson(object)) > limit) {
        const message = `the object, with its managedFields, would be over ${limit} bytes`;
        throw new StatusError(413, "RequestEntityTooLarge", message);
      }
      // Even a write that fails may have been stored.
      const home = expected === undefined && object?.metadata.namespace;
      return storage.write(key, expected, object).finally(() => home && guard?.onCreated(home));
    },
    watch: new SharedWatch(storage, logger).watch,
  };
}
