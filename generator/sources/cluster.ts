import { isApiError } from "../../runtime/transport/api-error.js";
import type { Connection } from "../../runtime/index.js";
import { InputError, type Manifest, readCrd } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import type { Fields } from "../../runtime/util/json.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import { allVerbs, type Api, type ApiResource, type GroupVersion } from "../model.js";
import { resourcesOfCrd } from "./crd.js";
import type { Progress } from "./files.js";
import type { GroupFilter } from "./group-filter.js";
import { addOpenApi } from "./openapi.js";

/** What discovery says of one resource. */
interface Discovered {
  name: string;
  verbs?: string[];
  singularName?: string;
  shortNames?: string[];
  categories?: string[];
}

/** One group-version, and where the cluster keeps its OpenAPI document. */
interface Target extends GroupVersion {
  readonly path: string;
  readonly documentUrl: string | undefined;
}

const readersAtOnce = 8;

/** Reads the APIs of a live cluster. */
export class ClusterReader {
  readonly #connection: Connection;
  readonly #groups: GroupFilter;
  readonly #crds = new Map<string, Promise<Manifest | undefined>>();

  constructor(connection: Connection, groups: GroupFilter) {
    this.#connection = connection;
    this.#groups = groups;
  }

  /** The group-versions that the cluster lists. Each document's URL holds a hash of its content. */
  async targets(): Promise<Target[]> {
    const [index, discovery] = await Promise.all([
      this.#get<{ paths?: Record<string, { serverRelativeURL?: string }> }>("/openapi/v3"),
      // Only discovery lists a group whose server has never answered.
      this.#find<{ groups?: { versions: { groupVersion: string }[] }[] }>("/apis"),
    ]).catch((error: unknown) => {
      throw new InputError(`cannot read the cluster's /openapi/v3: ${messageOf(error)}`, {
        cause: error,
      });
    });
    const discovered = discovery?.groups?.flatMap(({ versions }) =>
      versions.map(({ groupVersion }) => `apis/${groupVersion}`),
    );
    // The index lags behind discovery, both when a group comes and when it goes.
    const paths = discovered ? ["api/v1", ...discovered] : Object.keys(index.paths ?? {});
    return paths.sort().flatMap((path) => {
      const [, group = "", version] = /^(?:api|apis\/([^/]+))\/([^/]+)$/.exec(path) ?? [];
      const documentUrl = index.paths?.[path]?.serverRelativeURL;
      return version && this.#groups.wants(group)
        ? [{ group, version, path: `/${path}`, documentUrl }]
        : [];
    });
  }

  /** Adds the cluster's resources to the model, and notes the group-versions that do not answer. */
  async addTo(api: Api, progress: Progress): Promise<void> {
    const targets = await this.targets();
    const documents: Manifest[] = [];
    const discovered = new Map<string, Discovered>();
    const queue = targets.entries();
    const work = async (): Promise<void> => {
      for (const [index, target] of queue) {
        const apiVersion = apiVersionOf(target);
        progress(`Reading ${apiVersion} (${index + 1} of ${targets.length})`);
        try {
          const listed =
            (await this.#find<{ resources?: Discovered[] }>(target.path))?.resources ?? [];
          const resources = listed.filter(({ name }) => !name.includes("/"));
          const custom = await this.#customResources(target, resources);
          if (custom) api.resources.push(...custom);
          else {
            documents.push(await this.#document(target));
            for (const each of resources) discovered.set(`${apiVersion}/${each.name}`, each);
          }
        } catch (error) {
          if (error instanceof InputError) throw error;
          api.unavailable.push({ ...target, reason: messageOf(error) });
        }
      }
    };
    await Promise.all(Array.from({ length: readersAtOnce }, work));

    // Where the whole cluster has gone away, this fails the run.
    if (api.unavailable.length > 0) await this.targets();

    const described: Api = { ...api, resources: [] };
    addOpenApi(described, documents);
    for (const resource of described.resources) {
      const key = `${apiVersionOf(resource)}/${resource.plural}`;
      api.resources.push(withDiscovery(resource, discovered.get(key)));
      discovered.delete(key);
    }
    if (discovered.size > 0) {
      const names = [...discovered.keys()].sort().join(", ");
      api.notes.push(
        `these are left out, as the cluster's OpenAPI does not describe them: ${names}`,
      );
    }
  }

  /**
   * A group-version's resources from their CRDs, if it has only such and we may read them. They say
   * more than OpenAPI does: deprecation, limits on names, where `scale` looks.
   */
  async #customResources(
    { group, version }: Target,
    listed: readonly Discovered[],
  ): Promise<ApiResource[] | undefined> {
    const resources: ApiResource[] = [];
    for (const { name } of listed) {
      const manifest = group.includes(".") ? await this.#crd(`${name}.${group}`) : undefined;
      const crd = manifest && readCrd(manifest);
      if (!crd) return undefined;
      resources.push(
        ...resourcesOfCrd(crd, manifest.placeOf).filter((each) => each.version === version),
      );
    }
    return resources.length > 0 ? resources : undefined;
  }

  #crd(name: string): Promise<Manifest | undefined> {
    if (!this.#crds.has(name)) {
      const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(name)}`;
      const placeOf = (): string => `the cluster's CRD ${name}`;
      this.#crds.set(
        name,
        this.#find<Fields>(path).then((object) => object && { object, placeOf }),
      );
    }
    return this.#crds.get(name)!;
  }

  async #document({ documentUrl, path }: Target): Promise<Manifest> {
    if (documentUrl === undefined) throw new Error("it has no document under /openapi/v3");
    // Without the hash, so that a document that has just changed does not redirect.
    const object = await this.#get<Fields>(`/openapi/v3${path}`);
    return { object, placeOf: () => `the cluster's /openapi/v3${path}` };
  }

  #get<T>(path: string): Promise<T> {
    return this.#connection.request<T>({ path });
  }

  /** Nothing, where the path does not exist or is not ours to read. */
  async #find<T>(path: string): Promise<T | undefined> {
    try {
      return await this.#get<T>(path);
    } catch (error) {
      if (isApiError(error) && (error.code === 403 || error.code === 404)) return undefined;
      throw error;
    }
  }
}

/** Discovery knows for certain what OpenAPI only suggests: whether a resource can be watched. */
function withDiscovery(resource: ApiResource, discovered: Discovered | undefined): ApiResource {
  if (!discovered) return resource;
  const { singularName, shortNames, categories } = discovered;
  const verbs = allVerbs.filter((verb) => discovered.verbs?.includes(verb));
  return {
    ...resource,
    ...(verbs.length > 0 && { verbs }),
    ...(singularName && { singular: singularName }),
    ...(shortNames && { shortNames }),
    ...(categories && { categories }),
  };
}
