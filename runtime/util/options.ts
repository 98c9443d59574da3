import { type Fields, setField } from "./json.js";

/**
 * Every key of an options interface. Declare a constant of this type beside the interface: it
 * stops compiling when a key is added to, or taken from, only one of the two.
 */
export type OptionNames<Options> = { readonly [Name in keyof Options]-?: true };

/**
 * Throws unless `options` is an object with only known keys, since a misspelt option would
 * silently leave its default in force. Values may be credentials, so the error shows none.
 */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  known: OptionNames<Options>,
): void {
  if (typeof options !== "object" || options === null || Array.isArray(options))
    throw new TypeError(`The options of ${owner} must be an object`);
  let unknown: string[] | undefined;
  for (const name in options)
    if (!Object.hasOwn(known, name) && Object.hasOwn(options, name)) (unknown ??= []).push(name);
  if (!unknown) return;
  const names = unknown.map((name) => JSON.stringify(name)).join(", ");
  throw new TypeError(
    `${owner} has no option ${names}. Its options are ${Object.keys(known).sort().join(", ")}`,
  );
}

/** The options that `names` lists, to hand on to something that takes fewer than its caller. */
export function pickOptions<Options extends object>(
  options: NoInfer<Options>,
  names: OptionNames<Options>,
): Options {
  const known = Object.entries(options).filter(([name]) => Object.hasOwn(names, name));
  return Object.fromEntries(known) as Options;
}

/** A copy of `base` with each option that `over` sets. An `undefined` one sets nothing. */
export function overlay<Options extends object>(base: Options, over: NoInfer<Options>): Options {
  const result = { ...base };
  for (const name of Object.keys(over)) {
    const value = (over as Fields)[name];
    if (value !== undefined) setField<unknown>(result as Fields, name, value);
  }
  return result;
}
