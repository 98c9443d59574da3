import { stringifyJson } from "../../meta/encode.js";
import { joinKey } from "../../meta/keys.js";
import type { Logger } from "../../util/logger.js";
import { badRequest, StatusError } from "../status.js";
import { SharedWatch } from "../storage/shared-watch.js";
import type { Storage, StoragePage, StorageRange } from "../storage/storage.js";
import type { NamespaceGuard } from "./namespaces.js";

interface ShieldParts {
  readonly maxBodyBytes: number;
  readonly guard: NamespaceGuard | undefined;
  readonly logger: Logger;
  /** Rejects if a call takes far too long. */
  readonly waitFor: <T>(call: Promise<T>) => Promise<T>;
}

/** Every stored key is like this. A client can ask for others, such as one with a NUL, which SQL refuses. */
const STORABLE = /^[a-z0-9./-]{0,320}$/;

/** Stands between a user's storage and the server, and spares each what it need not deal with. */
export function shield(storage: Storage, parts: ShieldParts): Storage {
  const { maxBodyBytes, guard, logger, waitFor } = parts;
  const revision = (): Promise<number> => waitFor(storage.revision());
  const watch: Storage["watch"] = (...given) => storage.watch(...given);
  return {
    revision,
    get: async (key) => (STORABLE.test(key) ? waitFor(storage.get(key)) : undefined),
    async list(range) {
      if (!STORABLE.test(range.namespace)) return { objects: [], more: false };
      if (!STORABLE.test(range.after))
        throw badRequest("invalid continue token: continue key is not valid");
      return advancing(range, await waitFor(storage.list(range)));
    },
    async write(key, expected, object) {
      // Being marked as deleted makes an object larger, and must not be refused.
      const limit = object?.metadata.deletionTimestamp ? 2 * maxBodyBytes : maxBodyBytes;
      if (object && Buffer.byteLength(stringifyJson(object)) > limit) {
        const message = `the object, with its managedFields, would be over ${limit} bytes`;
        throw new StatusError(413, "RequestEntityTooLarge", message);
      }
      // Even a write that fails may have been stored.
      const home = expected === undefined && object?.metadata.namespace;
      const writing = storage.write(key, expected, object);
      return waitFor(home ? writing.finally(() => guard?.onCreated(home)) : writing);
    },
    watch: new SharedWatch({ revision, watch }, logger).watch,
  };
}

/** Throws on a page after which the same one would be asked for, again and again. */
function advancing({ after }: StorageRange, page: StoragePage): StoragePage {
  const { namespace, name = "" } = page.objects.at(-1)?.metadata ?? {};
  if (!page.more || joinKey(namespace, name) > after) return page;
  throw new TypeError(`A storage's page has \`more\`, but no key after "${after}"`);
}
