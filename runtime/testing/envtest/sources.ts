import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { findManifestFiles, InputError, parseManifests, readCrd } from "../../manifests/index.js";
import type { Sourced } from "../../manifests/load.js";
import type { UnknownObject } from "../../meta/object.js";

/** A YAML or JSON file, a folder or glob of them, or an object. */
export type ManifestSource = string | URL | object;

export type { Sourced };

export const CRD_KIND = "CustomResourceDefinition";

function isManifest(object: { apiVersion?: unknown; kind?: unknown }): boolean {
  const { apiVersion, kind } = object;
  // A kustomization has both fields, and is no object of the API.
  return (
    typeof apiVersion === "string" &&
    typeof kind === "string" &&
    !apiVersion.startsWith("kustomize.")
  );
}

async function readFiles(source: string, kind: string | undefined): Promise<Sourced[]> {
  const found: Sourced[] = [];
  for (const file of await findManifestFiles(source)) {
    const bytes = await readFile(file);
    try {
      for (const manifest of parseManifests(bytes, file)) {
        const { placeOf } = manifest;
        // Servers no longer take this version. Any other goes as written, for the server to judge.
        const legacy = manifest.object.apiVersion === "apiextensions.k8s.io/v1beta1";
        const object = { ...((legacy && readCrd(manifest)) || manifest.object) };
        if (kind ? object.kind === kind : isManifest(object)) {
          found.push({ object: object as UnknownObject, place: placeOf });
        } else if (!kind && "metadata" in object && !(object.apiVersion && object.kind)) {
          throw new InputError(`${placeOf()}: an object needs both apiVersion and kind`);
        }
      }
    } catch (error) {
      // A folder may hold a tsconfig.json or a Helm template, which need not be readable.
      if (file === resolve(source) || bytes.includes(kind ?? "apiVersion")) throw error;
    }
  }
  if (found.length === 0)
    throw new InputError(`${source}: holds no ${kind ?? "Kubernetes object"}`);
  return found;
}

/** The objects in some sources. Given a `kind`, it takes only that kind from files. */
export async function readSources(
  sources: readonly ManifestSource[],
  kind?: string,
): Promise<Sourced[]> {
  const read = sources.map(async (source, index): Promise<Sourced[]> => {
    if (typeof source === "string") return readFiles(source, kind);
    if (source instanceof URL) return readFiles(fileURLToPath(source), kind);
    const place = `object ${index + 1}`;
    if (!isManifest(source)) throw new InputError(`${place}: needs both apiVersion and kind`);
    return [{ object: source as UnknownObject, place: () => place }];
  });
  return (await Promise.all(read)).flat();
}
