export type { PatchOperation } from "../webhook/draft.js";
export type { ApiEndpoint } from "./envtest/apis.js";
export { type Binaries, findBinaries } from "./envtest/binaries.js";
export type { CertificateAuthority, KeyPair } from "./envtest/certificates.js";
export {
  type ControlPlane,
  type ControlPlaneOptions,
  type Identity,
  startControlPlane,
} from "./envtest/control-plane.js";
export type { ManifestSource } from "./envtest/sources.js";
export type { WebhookEndpoint } from "./envtest/webhooks.js";
export type { Action, ActionMatch } from "./fake/controls/action.js";
export type { QuietOptions } from "./fake/controls/activity.js";
export type { Answer, Reaction, Reactor } from "./fake/controls/reactors.js";
export type { FakeListener, FakeListenOptions } from "./fake/listen/options.js";
export type { Rule, Rules, RulesIn } from "./fake/rbac/rules.js";
export type { Seed } from "./fake/seed.js";
export {
  type FakeConnectionOptions,
  type FakeOptions,
  FakeServer,
  type FakeServerOptions,
} from "./fake/server.js";
export { type OperatorRun, startOperator, type StartOperatorOptions } from "./operator/start.js";
export type { WorkloadMatch, Workloads } from "./workloads/workloads.js";
export * from "./webhook/index.js";
