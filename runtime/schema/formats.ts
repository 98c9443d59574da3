import { isIPv4, isIPv6 } from "node:net";
import { GO_DURATION } from "../meta/duration.js";
import { splitUrl } from "./url.js";

type Check = (text: string) => boolean;

const matches =
  (pattern: RegExp): Check =>
  (text) =>
    pattern.test(text);

/** Whether text is padded base64, and not empty. */
export function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text);
}

function isDate(text: string): boolean {
  const date = new Date(`${text}T00:00:00Z`);
  return /^\d{4}-\d\d-\d\d$/.test(text) && date.getUTCDate() === Number(text.slice(8));
}

function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t");
  return isDate(date) && /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[-+]\d\d:\d\d)$/.test(time);
}

const SPELT_DURATION =
  /\d\s*((ns|us|µs|ms|s|m|h|hr|d|w|wk)(?![a-zµ])|nano|micro|milli|sec|min|hour|day|week)/i;

/** An address without the leading zeros that the server's parser allows, unlike Node's. */
export const unpadded = (address: string): string => address.replace(/\b0+(?=\d+(\.|$))/g, "");
const isV6 = (address: string): boolean => !address.includes("%") && isIPv6(address);

function isCidr(text: string): boolean {
  const [, address = "", bits] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  return Number(bits) <= (isIPv4(unpadded(address)) ? 32 : isV6(address) ? 128 : -1);
}

const HOST_LABEL = String.raw`[\p{L}\p{S}\d](?:[-\p{L}\p{S}\d]{0,61}[\p{L}\p{S}\d])?`;
const HOSTNAME = new RegExp(
  String.raw`^(?:[\p{L}\p{S}\d]-?[\p{L}\p{S}\d]{0,62}|(?:${HOST_LABEL}\.)+\p{L}{2,63})$`,
  "u",
);

function checksum(text: string, weight: (digit: number, index: number) => number): number {
  return Array.from(text, (char, i) => weight(char === "X" ? 10 : Number(char), i)).reduce(
    (sum, each) => sum + each,
  );
}

const compact = (text: string): string => text.replace(/[\s-]/g, "");

const isIsbn10: Check = (text) =>
  /^\d{9}[\dX]$/.test(compact(text)) && checksum(compact(text), (d, i) => d * (i + 1)) % 11 === 0;

const isIsbn13: Check = (text) =>
  /^\d{13}$/.test(compact(text)) &&
  checksum(compact(text), (d, i) => (i % 2 ? d * 3 : d)) % 10 === 0;

function isCardNumber(text: string): boolean {
  const digits = text.replace(/\D/g, "");
  const luhn = (d: number, i: number): number =>
    (digits.length - i) % 2 ? d : d * 2 - (d > 4 ? 9 : 0);
  return /^[1-6]\d{12,15}$/.test(digits) && checksum(digits, luhn) % 10 === 0;
}

const uuid = (version: string, variant: string): Check =>
  matches(
    new RegExp(
      `^h{8}-?h{4}-?${version}h{3}-?${variant}h{3}-?h{12}$`.replaceAll("h", "[0-9a-f]"),
      "i",
    ),
  );

const OCTET = String.raw`\s*(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\s*`;
const ATOMS = String.raw`[^\s()<>[\]:;@\\,."]+(\.[^\s()<>[\]:;@\\,."]+)*`;
const ADDRESS = `(${ATOMS}|"[^"]+")@${ATOMS}`;

/**
 * The string formats that the server checks, by name without dashes. It ignores all others. They
 * follow Go's parsers, which differ from JSON Schema's formats of the same names.
 */
export const formats: Readonly<Record<string, Check>> = {
  bsonobjectid: matches(/^[\da-f]{24}$/i),
  byte: isBase64,
  cidr: isCidr,
  creditcard: isCardNumber,
  date: isDate,
  datetime: isDateTime,
  duration: (text) => GO_DURATION.test(text) || SPELT_DURATION.test(text),
  email: matches(new RegExp(String.raw`^(\s*${ADDRESS}|[^<>]*<${ADDRESS}>)\s*$`)),
  hexcolor: matches(/^#?([\da-f]{3}){1,2}$/i),
  hostname: (text) => Buffer.byteLength(text) <= 255 && HOSTNAME.test(text),
  ipv4: (text) => text.includes(".") && (isIPv4(unpadded(text)) || isV6(text)),
  ipv6: isV6,
  isbn: (text) => isIsbn10(text) || isIsbn13(text),
  isbn10: isIsbn10,
  isbn13: isIsbn13,

  mac: matches(
    /^([\da-f]{2}([-:])([\da-f]{2}\2){4}(([\da-f]{2}\2){2}|([\da-f]{2}\2){14})?[\da-f]{2}|([\da-f]{4}\.){2}([\da-f]{4}\.|([\da-f]{4}\.){7})?[\da-f]{4})$/i,
  ),
  password: () => true,
  rgbcolor: matches(new RegExp(String.raw`^rgb\(${OCTET},${OCTET},${OCTET}\)$`)),
  ssn: matches(/^\d{3}[- ]\d\d[- ]\d{4}$/),
  uri: (text) => splitUrl(text, "request") !== undefined,
  uuid: uuid("h", "h"),
  uuid3: uuid("3", "h"),
  uuid4: uuid("4", "[89ab]"),
  uuid5: uuid("5", "[89ab]"),
};
