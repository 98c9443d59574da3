import { StoreError } from "../../examples/bucket/store.js";

/**
 * An S3 in memory, as careless as the least careful server: it accepts a repeated create, and
 * deletes a bucket that is not empty. `before` and `after` run around each call, and may throw.
 */
export function memoryStore() {
  const buckets = new Map();
  const add = (name, state = {}) => buckets.set(name, { tags: new Map(), objects: 0, ...state });
  const store = {
    endpoint: "https://s3.test",
    region: "test",
    buckets,
    add,
    writes: [],
    before: undefined,
    after: undefined,
    bucket(name) {
      const existing = () => {
        if (!buckets.has(name)) throw new StoreError(`find ${name}`, "NoSuchBucket");
        return buckets.get(name);
      };
      const reads = {
        tags: () => structuredClone(buckets.get(name)?.tags),
        versioning: () => existing().versioning,
        isEmpty: () => existing().objects === 0,
      };
      const writes = {
        create: () => buckets.has(name) || add(name),
        setTags: (tags) => (existing().tags = new Map(tags)),
        setVersioning: (state) => (existing().versioning = state),
        delete: () => existing() && buckets.delete(name),
      };
      const calls = Object.entries({ ...reads, ...writes }).map(([call, run]) => [
        call,
        async (argument) => {
          await store.before?.(call, name);
          if (call in writes) store.writes.push(call);
          const answer = run(argument);
          await store.after?.(call);
          return answer;
        },
      ]);
      return { name, ...Object.fromEntries(calls) };
    },
  };
  return store;
}
