export { type Binaries, findBinaries } from "./envtest/binaries.js";
export {
  type CertificateAuthority,
  createCertificateAuthority,
  type KeyPair,
} from "./envtest/certificates.js";
export {
  type ControlPlane,
  type ControlPlaneOptions,
  type Identity,
  startControlPlane,
} from "./envtest/control-plane.js";
export type { ManifestSource } from "./envtest/sources.js";
export type { WebhookEndpoint } from "./envtest/webhooks.js";
export * from "./fake/index.js";
export * from "./webhook/index.js";
