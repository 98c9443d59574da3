import { type Logger, withFields } from "../../util/logger.js";
import { startTimer } from "../../util/signals.js";
import type { Api } from "../api.js";
import { Catalog } from "../kinds/catalog.js";
import { serve } from "../serve.js";
import type { Apis } from "../served/apis.js";
import { ServedHandlers } from "../served/handlers.js";
import { badRequest, noSuchPath, StatusError } from "../status.js";
import type { Storage } from "../storage/storage.js";
import type { Limits } from "./limits.js";
import type { NamespaceGuard } from "./namespaces.js";
import { shield } from "./shield.js";

/** How long after its request's time a user's code is given up. Until then it counts against `maxRequests`. */
const GRACE_MS = 60_000;

/** What the request path serves in an `ApiServer`. */
export function apiOf(
  apis: Apis,
  { maxBodyBytes, requestTimeoutMs }: Limits,
  guard: NamespaceGuard | undefined,
  logger: Logger,
): Api {
  const waitFor = <T>(work: Promise<T>): Promise<T> => within(requestTimeoutMs + GRACE_MS, work);
  const handlers = new ServedHandlers(apis, {
    logger,
    waitFor,
    send: (request, user) => serve(api, request, user),
  });
  const storages = new Map<string, Storage>();
  for (const [resource, { options }] of apis.served) {
    const parts = { maxBodyBytes, guard, waitFor, logger: withFields(logger, { resource }) };
    if (options.storage) storages.set(resource, shield(options.storage, parts));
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

/** Calls that never settle would in the end take every place, and keep them after the storage had recovered. */
function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new Error(`A storage or handler gave no answer in ${ms} ms`));
    const cancel = startTimer(ms, giveUp, { keepAlive: false });
    void Promise.resolve(work).then(resolve, reject).then(cancel);
  });
}
