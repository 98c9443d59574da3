/** Input that cannot be used. The message names the place, the cause and, where there is one, the fix. */
export class InputError extends Error {
  override readonly name = "InputError";
}
