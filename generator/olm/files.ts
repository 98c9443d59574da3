import { yamlOf } from "../scaffold/manifests/yaml.js";
import { type Bundle, bundleKey } from "./model.js";

/** How the name of the ClusterServiceVersion's file ends. */
export const CSV_ENDING = ".clusterserviceversion.yaml";

/** How the name of a CRD's file ends. */
export const CRD_ENDING = ".customresourcedefinition.yaml";

/** Docker reads `$` in quotes as the start of a variable. */
const quoted = (text: string): string => `"${text.replace(/["\\$]/g, "\\$&")}"`;

/** A role's name can have characters that a file's cannot. */
const fileNameOf = (name: string): string =>
  name.replace(/[^a-z\d.-]/g, (character) => `_${character.charCodeAt(0).toString(16)}`);

/** A bundle's files, by their paths within its folder. */
export function bundleFiles({
  csv,
  crds,
  objects,
  annotations,
  metadata,
}: Bundle): Map<string, string> {
  const documents: [string, object][] = [
    [`manifests/${fileNameOf(annotations[bundleKey("package")] ?? "")}${CSV_ENDING}`, csv],
    ...[...crds, ...objects].map((object): [string, object] => [
      `manifests/${fileNameOf(`${object.metadata.name}.${object.kind.toLowerCase()}`)}.yaml`,
      object,
    ]),
    ["metadata/annotations.yaml", { annotations }],
    ...[...metadata].map(([name, document]): [string, object] => [`metadata/${name}`, document]),
  ];
  const dockerfile = [
    "FROM scratch",
    ...Object.entries(annotations).map(([key, value]) => `LABEL ${key}=${quoted(value)}`),
    "COPY manifests /manifests/",
    "COPY metadata /metadata/",
    "",
  ];
  return new Map([
    ...documents.map(([path, document]): [string, string] => [path, yamlOf([document])]),
    ["Dockerfile", dockerfile.join("\n")],
  ]);
}
