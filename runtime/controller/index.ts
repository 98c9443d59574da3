export type {
  ClusterMapper,
  ControllerBuilder,
  ControllerOptions,
  ErrorHandler,
  InCluster,
  KindOptions,
  Mapper,
  Reconciler,
  TriggerOptions,
} from "./builder.js";
export { OwnCertificate, type OwnCertificateOptions } from "./certificate/own-certificate.js";
export {
  ALL_CLUSTERS,
  type Cluster,
  type ClusterChoice,
  type ClusterOptions,
} from "./clusters/cluster.js";
export type { ClusterSecretsOptions } from "./clusters/kubeconfig-secrets.js";
export {
  type AnyCondition,
  condition,
  type ConditionInput,
  findCondition,
  type HasConditions,
  isConditionTrue,
  withConditions,
} from "./conditions.js";
export type {
  ApplyOwnedOptions,
  CachedListOptions,
  CachedOf,
  ClusterContext,
  CreateOwnedOptions,
  KeyContext,
  Outcome,
  ReconcileContext,
  ReconcileResult,
  StatusOf,
} from "./context.js";
export {
  ClusterUnavailableError,
  LeadershipLostError,
  NotOwnedError,
  TerminalError,
} from "./errors.js";
export type { EventType } from "./events/correlator.js";
export { EventRecorder } from "./events/recorder.js";
export { type LeaderElectionOptions, LeaderElector, type LeaderWork } from "./leader/elector.js";
export { loadConfig, type SettingsSchema } from "./manager/config.js";
export type { Check } from "./manager/endpoints.js";
export { Manager } from "./manager/manager.js";
export type {
  ListenOptions,
  ManagerElectionOptions,
  ManagerOptions,
  MetricsOptions,
} from "./manager/options.js";
export type { Operator } from "./operator.js";
export { controllerOf, controllerReference, isControlledBy } from "./owners.js";
export {
  and,
  annotationsChanged,
  type AnyPredicate,
  type Change,
  changed,
  generationChanged,
  hasLabels,
  labelsChanged,
  not,
  or,
  type Predicate,
} from "./predicates.js";
export { rbacManifests, type RbacOptions, renderRbac } from "./rbac/manifests.js";
export type { AllowOptions, PolicyRule, RbacVerb, ScopedRules } from "./rbac/permissions.js";
export type { ReconcileMiddleware, ReconcileRun } from "./reconcile/middleware.js";
export type { ControllerTuning, Source, Target, Targets } from "./reconcile/plan.js";
export type { Flag, FlagValues } from "./command-line.js";
export { type OperatorInput, runOperator, type RunOperatorOptions } from "./run-operator.js";
export type { RunContext, Runnable } from "./runnable.js";
export { shardOf } from "./shards/hash.js";
export { shutdownSignal } from "./shutdown-signal.js";
