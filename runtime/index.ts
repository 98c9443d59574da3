/// <reference lib="esnext.disposable" preserve="true" />

export type * from "./cache/informer.js";
export {
  type CacheOptions,
  InformerCache,
  type InformerFor,
  type MetadataResource,
} from "./cache/informer-cache.js";
export { InformerFactory } from "./cache/informer-factory.js";
export { dropManagedFields, type Transform } from "./cache/object-preparer.js";
export type {
  ClusterLister,
  KeyLister,
  Lister,
  NameLister,
  NamespacedLister,
} from "./cache/lister.js";
export type { IndexValues } from "./cache/store.js";
export type { EventHandler } from "./cache/subscription.js";

export { ApiError, isApiError } from "./transport/api-error.js";
export type { ClientFor, NamespaceArgument } from "./client/client-for.js";
export { connect, type ConnectOptions } from "./client/connect.js";
export { Connection } from "./client/connection.js";
export { isDefinitionGone } from "./client/definition.js";
export type { Cancellable, Discovery, ServerVersion } from "./client/discovery.js";
export type {
  AnyTraits,
  DiscoveredResource,
  DiscoveryResult,
} from "./client/discovery-documents.js";
export type {
  ConnectionOptions,
  DerivedOptions,
  RequestDefaults,
} from "./client/connection-options.js";
export type { ApiRequest, RestClient } from "./client/rest-client.js";
export type { ConnectionObserver, ObservedRequest } from "./client/observer.js";
export type * from "./client/options.js";
export type { Query } from "./client/paths.js";
export type {
  ExecOptions,
  ExecResult,
  LogOptions,
  PortForwardOptions,
} from "./client/pod-streams.js";
export type { ResourceClient, SubresourcesOf, Written } from "./client/resource-client.js";
export { retryOnConflict, type RetryOptions } from "./client/retry-on-conflict.js";
export { WaitError } from "./client/waiting.js";
export type {
  BodyInput,
  SubresourceClient,
  SubresourceClientFor,
} from "./client/subresource-client.js";

export type { Backoff, Rate } from "./util/backoff.js";
export { clone, type Editable } from "./meta/clone.js";
export { deepEqual, type DeepMutable, type Thawed } from "./util/json.js";
export { checksum } from "./meta/checksum.js";
export { decodeJson } from "./meta/decode.js";
export { parseDuration } from "./meta/duration.js";
export { stringifyJson } from "./meta/encode.js";
export { type ParsedQuantity, Quantity, type QuantityInput } from "./meta/quantity.js";
export { type Judged, type Readiness, readiness } from "./meta/readiness.js";
export { joinKey, keyOf, type Named, splitKey } from "./meta/keys.js";
export { createLogger, type Logger } from "./util/logger.js";
export type * from "./meta/object.js";
export { ALL_NAMESPACES, apiVersionOf } from "./meta/resource.js";
export type {
  NamespaceScope,
  ObjectOf,
  Resource,
  Scope,
  Subresource,
  Traits,
  TraitsOf,
  Verb,
} from "./meta/resource.js";
export type {
  JsonSchema,
  PrinterColumn,
  ResourceSchema,
  Schemas,
  ValidationRule,
} from "./meta/schema.js";
export {
  type FieldSelector,
  type FieldValue,
  formatSelector,
  type Labels,
  matchesSelector,
  type Selector,
} from "./meta/selectors.js";
export type * from "./meta/filled.js";
export type * from "./meta/status.js";
export { microTime, timestamp } from "./meta/time.js";
export type * from "./meta/views.js";

export type { OfficialKubeConfig } from "./transport/config/official.js";
export type { KubeconfigRights, ProfileOptions } from "./transport/config/options.js";
export { ConnectionError } from "./transport/connection-error.js";
export type { RequestInfo } from "./transport/request-info.js";
export type { Impersonation } from "./transport/impersonation.js";
export type * from "./transport/transport.js";

export { type QueueMetrics, WorkQueue, type WorkQueueOptions } from "./workqueue/work-queue.js";
