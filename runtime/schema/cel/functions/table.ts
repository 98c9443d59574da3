/**
 * Functions by their signatures, such as `string.split(string): list(string)`. A method gets its
 * target first. A parameter of type `list` arrives as an array, and one of type `List` as it is.
 * One of type `Optional` is an `optional_type` to the checker, and takes anything at run time.
 */
export type Functions = Readonly<Record<string, (...args: never[]) => unknown>>;

/** The same functions for each of some types or names. */
export function forEach(words: string, functionsOf: (word: string) => Functions): Functions {
  return Object.assign({}, ...words.split(" ").map(functionsOf)) as Functions;
}

/** Whether reading some text succeeds. */
export function succeeds(read: () => unknown): boolean {
  try {
    read();
    return true;
  } catch {
    return false;
  }
}
