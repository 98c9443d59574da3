// Compiled, never run. Each `@ts-expect-error` marks a line that must not compile.
import {
  type ApiError,
  clone,
  type Connection,
  InformerCache,
  isApiError,
  type KubernetesObject,
  type Resource,
  type UnknownObject,
} from "kubeloom";
import { type ConfigMap, configMaps } from "kubeloom/kubernetes/core/v1";

declare const connection: Connection;
declare const built: ConfigMap;
declare const unknown: UnknownObject;
const maps = connection.client(configMaps, "ops");
const cache = new InformerCache(connection);
const cached = cache.informer(configMaps).lister.list()[0]!;
const metadataOnly = cache.metadataInformer(configMaps).lister.list()[0]!;
const options = { fieldManager: "me" };

export async function generic<T extends KubernetesObject>(
  resource: Resource<T, "Namespaced">,
  object: T,
): Promise<T> {
  const client = connection.client(resource, "ops");
  const made = await client.create(object);
  return client.update({ ...made, metadata: { ...made.metadata, labels: {} } });
}

export function codeUnlessMissing(error: ApiError): number | undefined {
  return isApiError(error, "NotFound") ? undefined : error.code;
}

await maps.apply(built, options);
await connection
  .client(await connection.discovery.resourceFor("cm"), "ops")
  .apply(unknown, options);
// @ts-expect-error It was read.
await maps.apply(await maps.get("a"), options);
// @ts-expect-error So was this.
await maps.apply(clone(cached), options);
// @ts-expect-error A spread does not hide that.
await maps.apply({ ...cached, metadata: { ...clone(cached.metadata) } }, options);
// @ts-expect-error It has no name.
await maps.apply({ metadata: {} }, options);
// @ts-expect-error A misspelt field.
await maps.apply({ ...built, dat: {} }, options);

await maps.update({ ...cached, data: { ...cached.data, a: "b" } });
// @ts-expect-error It would erase the data.
await maps.update(clone(metadataOnly));

await maps.delete("a", { preconditions: { uid: built.metadata?.uid } });

for await (const event of maps.watch({ synced: true })) {
  // @ts-expect-error
  console.log(event.object.data);
  if (event.type !== "SYNCED") console.log(event.object.data);
}
for await (const { object } of maps.watch()) console.log(object.data);
