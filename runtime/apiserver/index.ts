export { Apis } from "./apis.js";
export type * from "./serve-options.js";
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
