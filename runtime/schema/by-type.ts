/** A table by the full name of a Go type, which is its name among a schema's definitions. */
export type ByType<T> = ReadonlyMap<string, T>;

/** The rows of a table for the types of one API package, such as `core.v1`. */
export function typesOf<T>(api: string, rows: Readonly<Record<string, T>>): [string, T][] {
  const prefix = api.startsWith("io.k8s.") ? api : `io.k8s.api.${api}`;
  return Object.entries(rows).map(([type, row]) => [`${prefix}.${type}`, row]);
}
