import { type Admitted, type Review, Webhooks } from "kubeloom/webhook";
import * as v1 from "../../generated/examples/stable.example.com/v1/index.js";
import * as v2 from "../../generated/examples/stable.example.com/v2/index.js";
import { faultsIn, formatSchedule, parseSchedule } from "./schedule.js";

/** What a CronTab runs when it names no image. */
export const DEFAULT_IMAGE = "busybox:1.37";

/** The CronJob takes the same name, and its Jobs add 11 characters to that. */
const MAX_NAME_LENGTH = 52;

// The schema has not been checked yet, so `spec` may be absent.
function fillIn({ spec }: v1.CronTab | v2.CronTab): void {
  if (spec) spec.image ??= DEFAULT_IMAGE;
}

function check({ metadata, spec }: Admitted<v1.CronTab>, review: Review<v1.CronTab>): void {
  const { request, previous } = review;
  if (!previous && metadata.name.length > MAX_NAME_LENGTH) {
    review.invalid("metadata.name", `must have at most ${MAX_NAME_LENGTH} characters`);
  }
  // A schedule stored before this rule existed must not block edits to other fields.
  if (spec.cronSpec === previous?.spec.cronSpec) return;

  const schedule = parseSchedule(spec.cronSpec);
  // Writes of v2 arrive here as v1, but their authors know the fields by v2's names.
  const wroteV2 = request.requestKind?.version === "v2";
  for (const { key, message } of faultsIn(schedule)) {
    review.invalid(wroteV2 ? `spec.schedule.${key}` : "spec.cronSpec", message);
  }
  if (schedule.minute === "*" && schedule.hour !== "*") {
    review.warn(`this runs every minute of hour ${schedule.hour}; for one run, give a minute`);
  }
}

/** CronTab's defaulting, validation and conversion. */
export const webhooks = new Webhooks()
  // One for each version, so that the schema judges a malformed schedule before a converter meets it.
  .default(v1.cronTabs, fillIn, { matchPolicy: "Exact" })
  .default(v2.cronTabs, fillIn, { matchPolicy: "Exact" })
  .validate(v1.cronTabs, check)
  // Server-side apply also converts objects that lack required fields.
  .convert(v1.cronTabs, {
    v2: {
      toHub({ spec }) {
        if (!spec) return { spec };
        const { schedule, ...rest } = spec;
        return { spec: { ...rest, cronSpec: schedule && formatSchedule(schedule) } };
      },
      fromHub({ spec }) {
        if (!spec) return { spec };
        const { cronSpec, ...rest } = spec;
        const schedule = cronSpec === undefined ? undefined : parseSchedule(cronSpec);
        return { spec: { ...rest, schedule } };
      },
    },
  });
