import { timestamp } from "../meta/time.js";

let latest = { second: NaN, text: "" };

/** The time as the server writes it. Formatting a date costs more than many a write, so it is done once a second. */
export function now(): string {
  const second = Math.floor(Date.now() / 1000);
  if (second !== latest.second) latest = { second, text: timestamp() };
  return latest.text;
}
