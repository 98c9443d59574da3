export type { Converted, Incomplete, Spoke, Spokes, Unconverted } from "./spoke.js";
export type { AdmissionRule, AdmissionSettings, MutatingSettings } from "./hooks.js";
export {
  conversionPatches,
  renderWebhooks,
  webhookConfigurations,
  type WebhookTarget,
} from "./manifests.js";
export type { AdmissionOptions, DefaultOptions, RawOptions, ValidateOptions } from "./options.js";
export type {
  AdmissionRequest,
  Admitted,
  Defaulter,
  GroupVersionKind,
  GroupVersionResource,
  Handler,
  Operation,
  RawHandler,
  Review,
  UserInfo,
  Validator,
} from "./review.js";
export type { BodyLimits } from "./responder.js";
export { WebhookServer, type WebhookServerOptions } from "./server.js";
export { Webhooks } from "./webhooks.js";
