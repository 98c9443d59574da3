export { type Crd, type CrdVersion, readCrd } from "./crd.js";
export { InputError } from "../meta/reading/error.js";
export { findManifestFiles } from "./files.js";
export { limits } from "../meta/reading/limits.js";
export { decodeText, eachManifest, type Manifest, parseManifests } from "../meta/reading/parse.js";
export type { Path } from "../meta/reading/yaml.js";
