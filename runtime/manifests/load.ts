import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { UnknownObject } from "../meta/object.js";
import { InputError } from "../meta/reading/error.js";
import {
  decodeText,
  isList,
  type Manifest,
  parseManifests,
  typeOfItems,
} from "../meta/reading/parse.js";
import { type Fields, isObject } from "../util/json.js";
import { findManifestFiles, toolSettings } from "./files.js";

/** A YAML or JSON file, a folder or glob of them, or text with the name that errors call it by. */
export type ManifestInput =
  string | URL | { readonly text: string | Uint8Array; readonly name?: string | undefined };

/** An object to apply, and where it came from. */
export interface Sourced {
  readonly object: UnknownObject;
  /** Slow: call it for errors only. */
  readonly place: () => string;
}

/** Kept beside the objects, which stay plain data. */
const places = new WeakMap<object, () => string>();

/** Objects with their file and line, or else with their position among those given. Lists are unwrapped. */
export function sourced(objects: readonly unknown[], prefix = "object ", type?: Fields): Sourced[] {
  return objects.flatMap((given, index) => {
    const place = places.get(given as object) ?? ((): string => `${prefix}${index + 1}`);
    if (isObject(given) && isList(given) && Array.isArray(given.items))
      return sourced(given.items, `${place()}, item `, typeOfItems(given));
    const object = type && isObject(given) ? { ...type, ...given } : given;
    return { object: object as UnknownObject, place };
  });
}

/**
 * The Kubernetes objects in some files, folders, globs or texts, read as kubectl reads them.
 * Throws `InputError`, with the file and line, and also for an input or a file that holds no object.
 */
export async function loadManifests(...inputs: readonly ManifestInput[]): Promise<UnknownObject[]> {
  const found: UnknownObject[][] = [];
  for (const input of inputs) {
    const source = input instanceof URL ? fileURLToPath(input) : input;
    // An empty path is an unset variable more often than a wish to apply the whole working folder.
    if (source === "" || (typeof source !== "string" && source?.text === undefined))
      throw new TypeError("loadManifests takes paths, file URLs or { text }, each as an argument");
    const name = typeof source === "string" ? source : (source.name ?? "text");
    const manifests =
      typeof source === "string" ? await readFiles(source) : parseManifests(source.text, name);
    if (manifests.length === 0) throw new InputError(`${name}: holds no Kubernetes object`);
    found.push(manifests.map(objectOf));
  }
  return found.flat();
}

/** An object that is passed over would be pruned, so only a file that is plainly something else is. */
async function readFiles(source: string): Promise<Manifest[]> {
  const found: Manifest[][] = [];
  for (const file of await findManifestFiles(source)) {
    const isNamed = file === resolve(source);
    if (!isNamed && toolSettings.test(file)) continue;
    const bytes = await readFile(file);
    const manifests = parseManifests(bytes, file);
    const isSwitchedOff = manifests.length === 0 && SWITCHED_OFF.test(decodeText(bytes, file));
    // It needs no `kind`, and the files beside it are not what it would make of them.
    if (KUSTOMIZATION.test(file) && !manifests.some(looksLikeObject))
      throw new InputError(`${file}: ${IS_KUSTOMIZATION}`);
    if (isNamed || manifests.some(looksLikeObject)) found.push(manifests);
    else if (!isSwitchedOff && !SETTINGS.test(file) && !manifests.some(looksLikeSettings)) {
      throw new InputError(
        `${file}: holds no Kubernetes object. If a command wrote it, that may have failed. If it is meant to have none, delete it or change its ending`,
      );
    }
  }
  return found.flat();
}

function looksLikeObject({ object }: Manifest): boolean {
  return Object.keys(object).some((key) => /^\s*(kind|metadata)\s*$/i.test(key));
}

const SETTINGS = /(^|[\\/])(package\.json|Chart\.yaml|values[^\\/]*)$/;
const KUSTOMIZATION = /(^|[\\/])kustomization\.ya?ml$/;
const IS_KUSTOMIZATION = "is a kustomization; render it with `kubectl kustomize` first";
/** An object that is commented out, or helm's heading of a template that gave none. */
const SWITCHED_OFF = /^[ \t]*#[# \t]*(kind: |Source: \S+\/templates\/)/m;

/** A failed command leaves nothing, or a message such as `Error: ...` or `404: Not Found`, which is YAML too. */
function looksLikeSettings({ object }: Manifest): boolean {
  const isNested = Object.values(object).some((value) => typeof value === "object" && value);
  return isNested && !Object.keys(object).some((key) => /^errors?$/i.test(key));
}

function objectOf({ object, placeOf }: Manifest): UnknownObject {
  const fault = faultOf(object);
  if (fault) throw new InputError(`${placeOf()}: ${fault}`);
  places.set(object, placeOf);
  return object as UnknownObject;
}

/** Why a value cannot be applied, whatever the server serves. */
export function faultOf(object: unknown): string | undefined {
  if (!isObject(object)) return "is not an object";
  const { apiVersion, kind, metadata } = object;
  if (
    kind === "Kustomization" &&
    String(apiVersion ?? "kustomize.config.").startsWith("kustomize.config.")
  )
    return IS_KUSTOMIZATION;
  if (typeof apiVersion !== "string" || typeof kind !== "string" || !apiVersion || !kind)
    return "needs both apiVersion and kind";
  const isNamed = isObject(metadata) && Boolean(metadata.name ?? metadata.generateName);
  if (!isNamed && "items" in object)
    return kind.endsWith("List")
      ? "its items must be a list"
      : `has items, but its kind ${JSON.stringify(kind)} does not end in List`;
  if (!isObject(metadata) || !isNamed) return "needs metadata.name";
  if (!isObject(metadata.labels ?? {})) return "metadata.labels must be a map";
  const odd = ["name", "namespace"].find((key) => typeof (metadata[key] ?? "") !== "string");
  return odd && `metadata.${odd} must be text; put it in quotes`;
}
