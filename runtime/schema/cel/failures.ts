import type { CelError } from "@bufbuild/cel";
import type { Meter } from "./meter.js";

/** The server's words for the errors that the library words otherwise. */
const WORDINGS: readonly (readonly [RegExp, string])[] = [
  [/^found no matching overload for 'size.*/s, "no such overload: size"],
  [
    /^found no matching overload for '(?:\S+\.)?(?!matches)([a-z]\w*)\(.*' applied to '(\(.*\))'$/,
    "no such overload: $1$2",
  ],
  [/^Failed to decode bytes.*/s, "invalid UTF-8 in bytes, cannot convert to string"],
  [/^(found no matching overload|type mismatch).*/s, "no such overload"],
  [/^u?int divide by zero/, "division by zero"],
  [/^u?int modulus by zero/, "modulus by zero"],
  [/^int overflow.*/, "integer overflow"],
  [/^uint overflow.*/, "unsigned integer overflow"],
];

/** Why a rule gave no answer. */
export function describeFailure({ exceeded }: Meter, error: CelError, rule: string): string {
  const stopped = "no further validation rules will be run";
  if (exceeded === "write")
    return `validation failed due to running out of cost budget, ${stopped}`;
  if (exceeded)
    return `'operation cancelled: actual cost limit exceeded': ${stopped} due to call cost exceeds limit for rule: ${rule}`;
  const cause = WORDINGS.reduce(
    (text, [theirs, ours]) => text.replace(theirs, ours),
    error.message,
  );
  return cause.startsWith("no such overload")
    ? `'${cause}': call arguments did not match a supported operator, function or macro signature for rule: ${rule}`
    : `${cause} evaluating rule: ${rule}`;
}
