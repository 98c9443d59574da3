export { applyManifests, type ManifestObject } from "./apply.js";
export { InputError } from "../meta/reading/error.js";
export { loadManifests, type ManifestInput } from "./load.js";
export type { ApplyManifestsOptions } from "./options.js";
export { ApplyError, type Change, type Failure } from "./outcome.js";
