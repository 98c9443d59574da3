import type { CronTabSchedule as Schedule } from "../../generated/examples/stable.example.com/v2/index.js";

interface Field {
  readonly key: keyof Schedule;
  readonly min: number;
  readonly max: number;
  /** Stand for the numbers from `min` up. */
  readonly names?: readonly string[];
}

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const DAYS = "sun mon tue wed thu fri sat".split(" ");

/** The fields of a cron line, in order. */
const FIELDS: readonly Field[] = [
  { key: "minute", min: 0, max: 59 },
  { key: "hour", min: 0, max: 23 },
  { key: "dayOfMonth", min: 1, max: 31 },
  { key: "month", min: 1, max: 12, names: MONTHS },
  { key: "dayOfWeek", min: 0, max: 6, names: DAYS },
];

const TERM = /^(?:[*?]|(?<from>\w+)(?:-(?<to>\w+))?)(?:\/(?<step>\d{1,9}))?$/;

/** Splits a cron line. It throws rather than drop or shift a field. */
export function parseSchedule(line: string): Schedule {
  const parts = line.split(" ");
  if (parts.length !== FIELDS.length) {
    throw new Error(`spec.cronSpec must have ${FIELDS.length} fields, with one space between them`);
  }
  return Object.fromEntries(FIELDS.map(({ key }, index) => [key, parts[index]]));
}

/** The cron line of a schedule. */
export function formatSchedule(schedule: Schedule): string {
  return FIELDS.map(({ key }) => {
    const text = schedule[key] ?? "*";
    if (text.includes(" ")) throw new Error(`spec.schedule.${key} must have no spaces`);
    return text;
  }).join(" ");
}

/** What a CronJob would refuse in a schedule. */
export function faultsIn(schedule: Schedule): { key: keyof Schedule; message: string }[] {
  return FIELDS.flatMap((field) => {
    const { key } = field;
    const faults = (schedule[key] ?? "*").split(",").map((term) => faultIn(term, field));
    return faults.flatMap((fault) => (fault ? { key, message: `${key} ${fault}` } : []));
  });
}

function faultIn(term: string, { min, max, names = [] }: Field): string | undefined {
  const parts = TERM.exec(term)?.groups;
  if (!parts) return `"${term}" is not a value, range or step`;
  const { from = String(min), to = from, step } = parts;
  const numberOf = (text: string): number =>
    /^\d+$/.test(text) ? Number(text) : min + names.indexOf(text.toLowerCase());

  const outside = [from, to].find((text) => numberOf(text) < min || numberOf(text) > max);
  if (outside) return `${outside} is not from ${min} to ${max}`;
  if (numberOf(from) > numberOf(to)) return `range ${term} runs backwards`;
  return Number(step) === 0 ? `step in ${term} must be above 0` : undefined;
}
