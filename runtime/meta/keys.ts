/** Anything with a name, and perhaps a namespace. */
export interface Named {
  /** The name, and the namespace if there is one. */
  readonly metadata: { readonly name: string; readonly namespace?: string | undefined };
}

/** An object's key in caches and queues: `namespace/name`, or `name` if it is cluster-scoped. */
export function keyOf({ metadata }: Named): string {
  return joinKey(metadata.namespace, metadata.name);
}

/** The key of the object with this namespace and name. */
export function joinKey(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The namespace and name in a key. */
export function splitKey(key: string): { namespace: string | undefined; name: string } {
  const slash = key.indexOf("/");
  const name = key.slice(slash + 1);
  if (slash === 0 || name === "" || name.includes("/")) {
    throw new TypeError(`${JSON.stringify(key)} is not a key: expected "namespace/name" or "name"`);
  }
  return { namespace: slash < 0 ? undefined : key.slice(0, slash), name };
}
