export { type Crd, type CrdVersion, readCrd } from "./crd.js";
export { InputError } from "./error.js";
export { findManifestFiles } from "./files.js";
export { limits } from "./limits.js";
export { decodeText, eachManifest, type Manifest, parseManifests } from "./parse.js";
export type { Path } from "./yaml.js";
