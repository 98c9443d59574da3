/** The CRD's schema holds the same three rules. They are checked again because a CRD can be edited. */
const MAX_LENGTH = 8192;
const ONE_LINE =
  // oxlint-disable-next-line no-control-regex -- control characters are what it keeps out
  /^(\S+)[ \t]+([A-Za-z0-9+/]+={0,2})(?:[ \t][^\x00-\x08\x0a-\x1f\x7f-\x9f\p{Zl}\p{Zp}]*)?(?:\r?\n)?$/u;
const MARKER = /<<<|>>>/;

/** Each type's fields after its name, by length in bytes. Zero stands for any length. */
const FIELD_LENGTHS = new Map<string, readonly number[]>([
  ["ssh-ed25519", [32]],
  ["ssh-rsa", [0, 0]],
  ["ecdsa-sha2-nistp256", [8, 65]],
  ["ecdsa-sha2-nistp384", [8, 97]],
  ["ecdsa-sha2-nistp521", [8, 133]],
  ["sk-ssh-ed25519@openssh.com", [32, 0]],
  ["sk-ecdsa-sha2-nistp256@openssh.com", [8, 65, 0]],
]);

/** The length-prefixed strings of SSH's wire format, or none if `blob` is not made of them. */
function fieldsOf(blob: Buffer): Buffer[] {
  const fields: Buffer[] = [];
  let at = 0;
  while (at + 4 <= blob.length) {
    const start = at + 4;
    at = start + blob.readUInt32BE(at);
    fields.push(blob.subarray(start, at));
  }
  return at === blob.length ? fields : [];
}

/** The `authorized_keys` line for one public key. Throws for anything else, without quoting it. */
export function parsePublicKey(text: unknown): string {
  if (typeof text !== "string") throw new Error("data.key is missing or not a string");
  if (text.length > MAX_LENGTH) throw new Error(`data.key is over ${MAX_LENGTH} characters long`);
  if (MARKER.test(text)) throw new Error('data.key holds "<<<" or ">>>"');

  const [, type = "", base64 = ""] = ONE_LINE.exec(text) ?? [];
  const lengths = FIELD_LENGTHS.get(type);
  if (!lengths) throw new Error('data.key is not one line of the form "TYPE BASE64 [COMMENT]"');

  const blob = Buffer.from(base64, "base64");
  const [name, ...fields] = fieldsOf(blob);
  const whole =
    blob.toString("base64") === base64 &&
    name?.toString() === type &&
    fields.length === lengths.length &&
    fields.every(({ length }, index) => length > 0 && length === (lengths[index] || length));
  if (!whole) throw new Error(`data.key is not a whole ${type} key; it may have been cut short`);
  return text.trimEnd();
}
