/** Runs a job for each item, `width` at a time. After a failure it starts no more, lets the others end, and throws. */
export async function inParallel<T>(
  items: readonly T[],
  width: number,
  job: (item: T) => Promise<unknown>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      while (next < items.length && errors.length === 0) await job(items[next++] as T);
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  if (errors.length > 0) throw errors[0];
}
