/** Formatting a date costs more than many a write to the fake, and most ask for the same second. */
let latest = { second: NaN, text: "" };

/** A `Time` field's value: RFC 3339 in whole seconds, as the server stores it. */
export function timestamp(date: Date = new Date()): string {
  const second = Math.floor(date.getTime() / 1000);
  if (second !== latest.second)
    latest = { second, text: date.toISOString().replace(/\.\d+Z$/, "Z") };
  return latest.text;
}

/** A `MicroTime` field's value. The server insists on six fractional digits. */
export function microTime(date: Date = new Date()): string {
  return date.toISOString().replace("Z", "000Z");
}
