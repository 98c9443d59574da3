import { createHash } from "node:crypto";
import { joinKey } from "../../meta/keys.js";
import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { qualifiedName, type Resource } from "../../meta/resource.js";
import type { Cached } from "../../meta/views.js";

const LABEL = "kubeloom.dev/chart";
const RELEASE = "kubeloom.dev/release";

/** Says which release an object belongs to, also when it has no owner. */
export class Marks {
  /** What every object of this kind's releases has. */
  readonly labels: Readonly<Record<string, string>>;
  readonly #kind: string;

  constructor(resource: Resource) {
    // Another group may have a kind of the same name, and both together may be too long for a label.
    const hash = createHash("sha256").update(qualifiedName(resource)).digest("hex").slice(0, 8);
    this.#kind = `${resource.kind.toLowerCase().slice(0, 54)}-${hash}`;
    this.labels = { [LABEL]: this.#kind };
  }

  /** The name of the Secret that holds a release's record. */
  recordName(release: string): string {
    return `${release}.${this.#kind}.release`;
  }

  /** An object as a member of a release. */
  mark<T extends { metadata: ObjectMeta }>(object: T, release: string): T {
    const { labels, annotations } = object.metadata;
    const marks = {
      labels: { ...labels, ...this.labels },
      annotations: { ...annotations, [RELEASE]: release },
    };
    return { ...object, metadata: { ...object.metadata, ...marks } };
  }

  /** The key of the resource whose release an object is marked for. */
  keyOf({ metadata: { namespace, labels, annotations } }: Cached): string | undefined {
    const release = labels?.[LABEL] === this.#kind ? annotations?.[RELEASE] : undefined;
    return release && joinKey(namespace, release);
  }

  /** Whether an object was made for a release of this name, by this operator or by Helm. */
  isOf(object: Cached, release: string): boolean {
    const { namespace, annotations = {} } = object.metadata;
    if (RELEASE in annotations) return this.keyOf(object) === joinKey(namespace, release);
    return (
      annotations["meta.helm.sh/release-name"] === release &&
      annotations["meta.helm.sh/release-namespace"] === namespace
    );
  }
}

/** Whether the chart asks that an object outlive its release. */
export function isKept({ metadata }: UnknownObject): boolean {
  return metadata.annotations?.["helm.sh/resource-policy"] === "keep";
}
