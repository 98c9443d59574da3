import { type Apply, type Cached, isApiError } from "kubeloom";
import { condition, type ErrorHandler, NotOwnedError, type Reconciler } from "kubeloom/controller";
import { type CronJob, cronJobs } from "kubeloom/kubernetes/batch/v1";
import type { CronTab, cronTabs } from "../../generated/examples/stable.example.com/v1/index.js";
import { DEFAULT_IMAGE } from "./webhooks.js";

/** Keeps a CronTab's CronJob as its spec says. */
export const reconcile: Reconciler<typeof cronTabs> = async (cronTab, context) => {
  const { spec, status } = await context.applyOwned(cronJobs, cronJobOf(cronTab));
  const [reason, message] = ["CronJobApplied", "The CronJob matches the spec"];
  await context.applyStatus({
    replicas: spec.jobTemplate.spec.parallelism,
    lastScheduleTime: status.lastScheduleTime,
    conditions: [condition(cronTab, { type: "Ready", status: true, reason, message })],
  });
};

/** Says in the `Ready` condition why a reconcile failed. The rest of the status stays. */
export const onError: ErrorHandler<typeof cronTabs> = (cronTab, error, context) => {
  const refusal = isApiError(error, "Invalid") ? "InvalidCronJob" : "Failed";
  const reason = error instanceof NotOwnedError ? "NameTaken" : refusal;
  const { message } = error;
  const ready = condition(cronTab, { type: "Ready", status: false, reason, message });
  return context.applyStatus({ conditions: [ready] });
};

function cronJobOf({ metadata, spec }: Cached<CronTab>): Apply<CronJob> {
  // An object from before the webhooks were installed may lack its image.
  const { cronSpec, image = DEFAULT_IMAGE, replicas = 1, suspend = false } = spec;
  return {
    metadata: { name: metadata.name },
    spec: {
      schedule: cronSpec,
      // A Job of no pods would never finish.
      suspend: suspend || replicas === 0,
      jobTemplate: {
        spec: {
          parallelism: replicas,
          template: { spec: { restartPolicy: "OnFailure", containers: [{ name: "run", image }] } },
        },
      },
    },
  };
}
