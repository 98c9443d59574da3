import type { PolicyRule } from "../../runtime/controller/rbac/permissions.js";
import type { Crd } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Fields } from "../../runtime/util/json.js";

/** Where a project keeps its bundle, and what it says of it by hand. */
export const olmLayout = {
  bundle: "bundle",
  own: "config/olm",
  base: "config/olm/clusterserviceversion.yaml",
  annotations: "config/olm/annotations.yaml",
} as const;

/** What an OperatorGroup can ask an operator to watch. */
export const INSTALL_MODES = [
  "OwnNamespace",
  "SingleNamespace",
  "MultiNamespace",
  "AllNamespaces",
] as const;

/** One of `INSTALL_MODES`. */
export type InstallMode = (typeof INSTALL_MODES)[number];

/** How a console shows one field. Its path starts below `spec` or `status`. */
export interface Descriptor extends Fields {
  path: string;
}

/** A kind, as a ClusterServiceVersion lists it. `name` is its plural and its group. */
export interface KindReference {
  name: string;
  version: string;
  kind: string;
}

/** One version of a CRD that the bundle installs. */
export interface OwnedCrd extends KindReference, Fields {
  resources?: KindReference[];
  specDescriptors?: Descriptor[];
  statusDescriptors?: Descriptor[];
}

/** Rules for one ServiceAccount. */
export interface Permission {
  serviceAccountName: string;
  rules: PolicyRule[];
}

/** A kind, by the parts of its `apiVersion`. */
export interface GroupVersionKind {
  group: string;
  version: string;
  kind: string;
}

/** The fields of a ClusterServiceVersion that are read here. */
export interface Csv {
  apiVersion: "operators.coreos.com/v1alpha1";
  kind: "ClusterServiceVersion";
  metadata: { name: string; annotations: Record<string, string>; labels?: Record<string, string> };
  spec: Fields & {
    version: string;
    replaces?: string;
    installModes: { type: InstallMode; supported: boolean }[];
    customresourcedefinitions: { owned: OwnedCrd[]; required?: KindReference[] };
    install: {
      strategy: "deployment";
      spec: {
        deployments: { name: string; spec: Fields }[];
        permissions: Permission[];
        clusterPermissions: Permission[];
      };
    };
    webhookdefinitions?: Fields[];
  };
}

/** Something wrong, and what to do about it. */
export interface Finding {
  readonly problem: string;
  readonly remedy: string;
  /** It is worth knowing, and fails nothing. */
  readonly isWarning?: boolean;
}

/** A `registry+v1` bundle, in memory. */
export interface Bundle {
  readonly csv: Csv;
  readonly crds: readonly Crd[];
  /** Its other manifests. */
  readonly objects: readonly UnknownObject[];
  readonly annotations: Readonly<Record<string, string>>;
  /** The other files of `metadata/`, by name. */
  readonly metadata: ReadonlyMap<string, object>;
  /** The objects of its CRDs in `alm-examples`. */
  readonly examples: readonly UnknownObject[];
  /** What the project asks for and a bundle cannot express. */
  readonly findings: readonly Finding[];
}

/** The key of one of the annotations that describe a bundle. */
export const bundleKey = (name: string): string =>
  `operators.operatorframework.io.bundle.${name}.v1`;

/** The install modes that a ClusterServiceVersion supports. */
export const modesOf = ({ spec }: Csv): InstallMode[] =>
  spec.installModes.flatMap(({ type, supported }) => (supported ? type : []));

/** An object that goes wherever the bundle's user puts it. */
export function withoutNamespace(object: UnknownObject): UnknownObject {
  const { namespace: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}
