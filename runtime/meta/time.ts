/** A `Time` field's value: RFC 3339 in whole seconds, as the server stores it. */
export function timestamp(date: Date = new Date()): string {
  return date.toISOString().replace(/\.\d+Z$/, "Z");
}

/** A `MicroTime` field's value. The server insists on six fractional digits. */
export function microTime(date: Date = new Date()): string {
  return date.toISOString().replace("Z", "000Z");
}
