// `kubeloom/manifests`. The reader that the generator shares is in index.ts, and loads none of the client.

export { applyManifests, type ManifestObject } from "./apply.js";
export { InputError } from "../meta/reading/error.js";
export { loadManifests, type ManifestInput } from "./load.js";
export type { ApplyManifestsOptions } from "./options.js";
export { ApplyError, type ManifestChange, type Failure } from "./outcome.js";
