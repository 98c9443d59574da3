// The objects through which the apiserver calls an operator, and the CA bundles in them.
import type { Connection } from "../../client/connection.js";
import type { UnknownObject } from "../../meta/object.js";
import { qualifiedName, type Resource } from "../../meta/resource.js";

/** Some `Webhooks`, as far as a certificate needs to know them. */
export interface ServedWebhooks {
  readonly hooks: ReadonlyMap<
    string,
    | { readonly type: "admission"; readonly mutating: boolean }
    | { readonly type: "conversion"; readonly hub: Resource }
  >;
}

/** Some `Apis`, likewise. */
export interface ServedApis {
  readonly served: ReadonlyMap<string, { readonly kinds: readonly { resource: Resource }[] }>;
}

/** An object that holds CA bundles. */
export interface Caller {
  readonly resource: Resource<UnknownObject, "Cluster">;
  readonly name: string;
}

const kind = (group: string, name: string): Caller["resource"] => {
  return { group, version: "v1", kind: name, plural: `${name.toLowerCase()}s`, scope: "Cluster" };
};
const mutating = kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
const validating = kind("admissionregistration.k8s.io", "ValidatingWebhookConfiguration");
const crds = kind("apiextensions.k8s.io", "CustomResourceDefinition");
const apiServices = kind("apiregistration.k8s.io", "APIService");

/** The field manager of the bundles and the Secret. */
export const FIELD_MANAGER = "kubeloom-certificate";

/** The objects that call these webhooks and APIs. Both webhook configurations have one name. */
export function callersOf(
  configuration: string,
  webhooks: ServedWebhooks | undefined,
  apis: readonly ServedApis[],
): Caller[] {
  const all: Caller[] = [
    ...[...(webhooks?.hooks.values() ?? [])].map((hook) =>
      hook.type === "conversion"
        ? { resource: crds, name: qualifiedName(hook.hub) }
        : { resource: hook.mutating ? mutating : validating, name: configuration },
    ),
    ...apis
      .flatMap(({ served }) => [...served.values()])
      .flatMap(({ kinds }) => kinds)
      .map(({ resource: { version, group } }) => ({
        resource: apiServices,
        name: `${version}.${group}`,
      })),
  ];
  return [...new Map(all.map((each) => [`${each.resource.kind}/${each.name}`, each])).values()];
}

interface ClientConfig {
  readonly service?: { readonly namespace?: string; readonly name?: string };
  readonly caBundle?: string;
}

interface Calling {
  readonly webhooks?: readonly { readonly clientConfig: ClientConfig }[];
  readonly spec?: ClientConfig & { conversion?: { webhook?: { clientConfig?: ClientConfig } } };
}

/** A caller as it was read. */
export class Bundles {
  readonly #connection: Connection;
  readonly #caller: Caller;
  readonly #metadata: UnknownObject["metadata"];
  /** By JSON pointer. A call to any other Service is someone else's, and stays as it is. */
  readonly #own: [string, ClientConfig][];

  constructor(
    connection: Connection,
    caller: Caller,
    object: UnknownObject,
    services: readonly string[],
  ) {
    const { webhooks = [], spec = {} } = object as Calling;
    const all: [string, ClientConfig][] = [
      ...webhooks.map(({ clientConfig }, index): [string, ClientConfig] => [
        `/webhooks/${index}/clientConfig`,
        clientConfig,
      ]),
      ["/spec/conversion/webhook/clientConfig", spec.conversion?.webhook?.clientConfig ?? {}],
      ["/spec", spec],
    ];
    this.#connection = connection;
    this.#caller = caller;
    this.#metadata = object.metadata;
    this.#own = all.filter(
      ([, { service }]) =>
        service?.namespace === connection.namespace && services.includes(service.name ?? ""),
    );
  }

  /** What its bundles hold, in PEM. */
  get trusted(): string {
    return this.#own.map(([, { caBundle = "" }]) => Buffer.from(caBundle, "base64")).join("\n");
  }

  /** Whether each bundle is `ca`. */
  holds(ca: string): boolean {
    return this.#own.every(([, { caBundle }]) => caBundle === btoa(ca));
  }

  /** Makes each bundle `ca`. It rejects if the object has changed since it was read. */
  async trust(ca: string, signal: AbortSignal): Promise<void> {
    let metadata = this.#metadata;
    if (!this.holds(ca)) {
      const changes = this.#own.map(([path]) => ({ path: `${path}/caBundle`, value: btoa(ca) }));
      metadata = await this.#patch(metadata, changes, signal);
    }
    // An apply that drops a conversion webhook keeps a bundle that has an owner, and is then refused.
    const { managedFields = [] } = metadata;
    const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
    if (this.#caller.resource === crds && others.length > 0 && others.length < managedFields.length)
      await this.#patch(metadata, [{ path: "/metadata/managedFields", value: others }], signal);
  }

  async #patch(
    { resourceVersion }: UnknownObject["metadata"],
    changes: readonly { path: string; value: unknown }[],
    signal: AbortSignal,
  ): Promise<UnknownObject["metadata"]> {
    const { resource, name } = this.#caller;
    const operations = [{ path: "/metadata/resourceVersion", value: resourceVersion }, ...changes];
    const { metadata } = await this.#connection.client(resource).patch(
      name,
      operations.map((each) => ({ op: "add" as const, ...each })),
      { type: "json", fieldManager: FIELD_MANAGER, signal },
    );
    return metadata;
  }
}
