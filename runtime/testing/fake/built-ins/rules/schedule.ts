/** The five fields of a schedule: the lowest and highest value, and the names that stand for values. */
const FIELDS: readonly (readonly [min: number, max: number, names?: string])[] = [
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"],
  [0, 6, "sun mon tue wed thu fri sat"],
];

const NAMED = /^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$/;
const DURATION = /^[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$/;

/** Why the server cannot read a CronJob's schedule, if it cannot. */
export function scheduleFault(given: string): string | undefined {
  const schedule = given.replace(/^(CRON_)?TZ=\S* +/, "");
  if (schedule.startsWith("@every "))
    return DURATION.test(schedule.slice("@every ".length))
      ? undefined
      : `failed to parse duration ${schedule}`;
  if (schedule.startsWith("@"))
    return NAMED.test(schedule) ? undefined : `unrecognized descriptor: ${schedule}`;
  const parts = schedule.split(/\s+/).filter(Boolean);
  if (parts.length !== FIELDS.length)
    return `expected exactly 5 fields, found ${parts.length}: [${parts.join(" ")}]`;
  return FIELDS.flatMap((field, i) =>
    (parts[i] ?? "")
      .split(",")
      .filter(Boolean)
      .map((range) => rangeFault(range, ...field)),
  ).find(Boolean);
}

function rangeFault(range: string, min: number, max: number, names = ""): string | undefined {
  const [span = "", step = "1", ...slashes] = range.split("/");
  const ends = /^[*?](-|$)/.test(span) ? [`${min}`, `${max}`] : span.split("-");
  const texts = ends.map((end) => {
    const index = names ? names.split(" ").indexOf(end.toLowerCase()) : -1;
    return index < 0 ? end : `${index + min}`;
  });
  if (ends.length > 2) return `too many hyphens: ${range}`;
  if (slashes.length > 0) return `too many slashes: ${range}`;
  const bad = [...texts, step].find((text) => !/^\+?\d+$/.test(text));
  if (bad !== undefined)
    return `failed to parse int from ${bad}: strconv.Atoi: parsing ${JSON.stringify(bad)}: invalid syntax`;
  const [first = min, last = range.includes("/") ? max : first] = texts.map(Number);
  if (first < min) return `beginning of range (${first}) below minimum (${min}): ${range}`;
  if (last > max) return `end of range (${last}) above maximum (${max}): ${range}`;
  if (first > last) return `beginning of range (${first}) beyond end of range (${last}): ${range}`;
  return Number(step) === 0 ? `step of range should be a positive number: ${range}` : undefined;
}

/** `Intl` also takes Java's abbreviations, such as `PST`, and some zones that have been withdrawn. */
const ONLY_IN_INTL =
  /^((?![CEMW]ET|[EHM]ST|GMT|UCT)[A-Z]{2}T|SystemV\/.*|US\/Pacific-New|Canada\/East-Saskatchewan)$/;

/** Whether the time zone database has a zone of exactly this name. */
export function isTimeZone(name: string): boolean {
  if (ONLY_IN_INTL.test(name)) return false;
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    // `Intl` ignores case, and takes offsets. It answers with another name for an alias.
    return timeZone.toLowerCase() === name.toLowerCase()
      ? timeZone === name && /^[A-Z]/.test(name)
      : /^[A-Z]/.test(name);
  } catch {
    return false;
  }
}
