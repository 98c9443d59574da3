import type { CronTabSchedule as Schedule } from "../../generated/examples/stable.example.com/v2/index.js";

interface Field {
  readonly key: keyof Schedule;
  readonly min: number;
  readonly max: number;
  /** Stand for the numbers from `min` up. */
  readonly names?: readonly string[];
}

interface Fault {
  readonly key: keyof Schedule;
  readonly message: string;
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
  const schedule: Record<string, string | undefined> = {};
  FIELDS.forEach(({ key }, index) => (schedule[key] = parts[index]));
  return schedule;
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
export function faultsIn(schedule: Schedule): Fault[] {
  const faults: Fault[] = [];
  for (const field of FIELDS) {
    const { key } = field;
    const text = schedule[key] ?? "*";
    if (text === "*") continue;
    for (const term of text.split(",")) {
      const fault = faultIn(term, field);
      if (fault) faults.push({ key, message: `${key} ${fault}` });
    }
  }
  return faults;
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
