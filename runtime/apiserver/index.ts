export { Apis } from "./served/apis.js";
export { apiServiceManifests, type ApiServiceTarget } from "./served/manifests.js";
export type * from "./served/options.js";
export { ApiServer, type ApiServerOptions } from "./server/server.js";
export type { ApiLimits } from "./server/limits.js";
export { StatusError } from "./status.js";
export { type MemoryStorage, memoryStorage } from "./storage/memory.js";
export {
  atRevision,
  CompactedError,
  type Storage,
  type StorageChange,
  type StorageListener,
  type StoragePage,
  type StorageRange,
} from "./storage/storage.js";
export { type StorageTest, type StorageTestOptions, storageTests } from "./storage/tests.js";
export type { StorageUnderTest } from "./storage/trial.js";
