import { stringifyJson } from "../../runtime/meta/encode.js";
import { nameRules } from "../../runtime/manifests/crd.js";
import type { Crd, CrdVersion } from "../../runtime/manifests/index.js";
import { deepEqual, setField } from "../../runtime/util/json.js";
import type { ObjectMeta } from "../../runtime/meta/object.js";
import { labelValue, qualifiedName } from "../../runtime/meta/names.js";
import { type Marker, refuseMarker } from "./comment.js";
import { formatPlace, refuse } from "./errors.js";
import { lastOf } from "./keywords.js";
import { checkName, type KindVersion } from "./kind.js";
import { argumentsOf, choiceOf, textOf, wordsOf } from "./values.js";

const SETTINGS = ["plural", "singular", "scope", "shortName", "categories"] as const;
const APPROVAL = "api-approved.kubernetes.io";

/** The most that etcd stores under one key, unless it is configured otherwise. */
const MOST_BYTES = 1.5 * 2 ** 20;

/** The CRD of one kind's versions. What belongs to the whole kind may be marked on any of them. */
export function crdOf(versions: readonly KindVersion[]): Crd {
  const [{ group, kind, place }] = versions as [KindVersion];
  const markers = versions.flatMap((version) => version.markers).flatMap(expandResource);

  function single(
    name: "plural" | "singular" | "scope",
    read: (marker: Marker) => string,
  ): string | undefined {
    const [first, ...others] = markers.filter((marker) => marker.name === name);
    const rival = others.find((other) => read(other) !== read(first!));
    if (rival)
      refuseMarker(rival, `disagrees with the ${name} at ${formatPlace(first!.place)}; keep one`);
    return first && read(first);
  }
  const label = (marker: Marker, text = textOf(marker)): string =>
    checkName("name", text, nameRules.plural, marker.place);
  const labels = (name: "shortName" | "categories"): string[] => {
    // TypeDoc's `@category` is capitalised, which no category of resources can be.
    const given = markers.filter(
      (each) => each.name === name && !(each.spelling === "@category" && /^[A-Z]/.test(each.text)),
    );
    return [
      ...new Set(given.flatMap((marker) => wordsOf(marker).map((word) => label(marker, word)))),
    ];
  };

  const singular = single("singular", label) ?? kind.toLowerCase();
  const plural =
    single("plural", label) ??
    checkName("plural", pluralOf(kind.toLowerCase()), nameRules.plural, place);
  const scope = single("scope", (marker) => choiceOf(marker, ["Namespaced", "Cluster"]));
  const [shortNames, categories] = [labels("shortName"), labels("categories")];
  const metadata = metadataOf(markers);
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group) && !metadata.annotations?.[APPROVAL]) {
    refuse(
      place,
      `the group ${group} is reserved for Kubernetes; use your own domain, or add @metadata annotations="${APPROVAL}=URL"`,
    );
  }
  const crd: Crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: checkName("CRD's name", `${plural}.${group}`, nameRules.group, place),
      ...metadata,
    },
    spec: {
      group,
      scope: scope === "Cluster" ? scope : "Namespaced",
      names: {
        kind,
        listKind: checkName("list kind", `${kind}List`, nameRules.kind, place),
        plural,
        singular,
        ...(shortNames.length > 0 && { shortNames }),
        ...(categories.length > 0 && { categories }),
      },
      versions: keepSelectableFieldsUsable(withStorage(versions), markers),
    },
  };
  if (Buffer.byteLength(stringifyJson(crd)) > MOST_BYTES) {
    refuse(
      place,
      `the CRD of ${kind} is over the 1.5 MiB that etcd stores; mark a large field @schemaless`,
    );
  }
  return crd;
}

/** Splits kubebuilder's `@resource scope=Cluster,shortName=a;b` into the markers that it stands for. */
function expandResource(marker: Marker): Marker[] {
  if (marker.name !== "resource") return [marker];
  const { lead, named } = argumentsOf(marker, SETTINGS, {
    path: "plural",
    shortNames: "shortName",
  });
  return Object.entries({ ...(lead && { plural: lead }), ...named }).map(([name, text]) => ({
    ...marker,
    name: name as (typeof SETTINGS)[number],
    text,
  }));
}

/** The plural of a kind in lower case, as most CRDs spell it. */
export function pluralOf(singular: string): string {
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`;
  if (/(ss|us|as|is|x|z|ch|sh)$/.test(singular)) return `${singular}es`;
  return singular.endsWith("s") ? singular : `${singular}s`;
}

function metadataOf(markers: readonly Marker[]): Pick<ObjectMeta, "labels" | "annotations"> {
  const metadata: Pick<ObjectMeta, "labels" | "annotations"> = {};
  for (const marker of markers.filter(({ name }) => name === "metadata")) {
    const { lead, named } = argumentsOf(marker, ["labels", "annotations"]);
    const pairs = Object.entries(named).map(
      ([key, text]) => [key, /^([^=\s]+)=([^]*)$/.exec(text)] as const,
    );
    if (lead || pairs.length === 0 || pairs.some(([, pair]) => !pair)) {
      refuseMarker(marker, 'takes a key and a value; write @metadata labels="team=storage"');
    }
    for (const [field, pair] of pairs) {
      const [key, value] = [pair![1]!, pair![2]!];
      const [fault] = [...qualifiedName(key), ...(field === "labels" ? labelValue(value) : [])];
      if (fault) refuseMarker(marker, `cannot set ${key}=${value}; ${fault}`);
      setField((metadata[field as "labels"] ??= {}), key, value);
    }
  }
  return metadata;
}

function withStorage(versions: readonly KindVersion[]): CrdVersion[] {
  const seen = new Map<string, KindVersion>();
  for (const each of versions) {
    const twin = seen.get(each.version.name);
    if (twin) {
      refuse(
        each.place,
        `${each.kind} ${each.version.name} is also declared at ${formatPlace(twin.place)}; remove one or change its @version`,
      );
    }
    seen.set(each.version.name, each);
  }
  const [stored, rival] =
    versions.length === 1 ? versions : versions.filter(({ version }) => version.storage);
  if (!stored) {
    const [{ kind, place }] = versions as [KindVersion];
    refuse(place, `${kind} has several versions; mark the one that is stored with @storageversion`);
  }
  if (rival) {
    refuseMarker(
      lastOf(rival.markers, "storageversion")!,
      `is also on the version at ${formatPlace(stored.place)}; keep one`,
    );
  }
  return versions
    .map((each) => ({ ...each.version, storage: each === stored }))
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/**
 * The server moves what all versions have in common to the top of the CRD, and then refuses
 * selectable fields that are not on the same level as their schema. So both must differ, or neither.
 */
function keepSelectableFieldsUsable(
  versions: CrdVersion[],
  markers: readonly Marker[],
): CrdVersion[] {
  const [first, ...others] = versions as [CrdVersion, ...CrdVersion[]];
  const isShared = (key: keyof CrdVersion): boolean =>
    others.every((other) => deepEqual(other[key], first[key]));
  const marker = lastOf(markers, "selectablefield");
  if (!marker || isShared("schema") === isShared("selectableFields")) return versions;
  if (isShared("schema")) {
    const schema = first.schema.openAPIV3Schema;
    const description = `${schema.description ?? ""}\n\nVersion ${first.name}.`.trim();
    return [{ ...first, schema: { openAPIV3Schema: { ...schema, description } } }, ...others];
  }
  if (first.selectableFields!.length === 1) {
    refuseMarker(
      marker,
      "is the same single field in versions whose schemas differ, which the server refuses; add a second selectable field, or remove this one from one version",
    );
  }
  return [{ ...first, selectableFields: first.selectableFields!.toReversed() }, ...others];
}
