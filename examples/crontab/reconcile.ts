import { type Apply, type Cached, isApiError } from "kubeloom";
import { condition, NotOwnedError, type Reconciler, TerminalError } from "kubeloom/controller";
import { type CronJob, cronJobs } from "kubeloom/kubernetes/batch/v1";
import type { CronTab, cronTabs } from "../../generated/examples/stable.example.com/v1/index.js";
import { DEFAULT_IMAGE } from "./webhooks.js";

/** Keeps a CronTab's CronJob as its spec says, and reports how that went. */
export const reconcile: Reconciler<typeof cronTabs> = async (cronTab, context) => {
  const ready = (status: boolean, reason: string, message: string) => [
    condition(cronTab, { type: "Ready", status, reason, message }),
  ];

  const { spec, status } = await context
    .applyOwned(cronJobs, cronJobOf(cronTab))
    .catch(async (error: unknown) => {
      const taken = error instanceof NotOwnedError;
      if (!taken && !isApiError(error, "Invalid")) throw error;
      const conditions = ready(false, taken ? "NameTaken" : "InvalidCronJob", error.message);
      await context.applyStatus({ ...cronTab.status, conditions });
      throw taken ? error : new TerminalError(error.message);
    });

  await context.applyStatus({
    replicas: spec?.jobTemplate.spec?.parallelism,
    lastScheduleTime: status?.lastScheduleTime,
    conditions: ready(true, "CronJobApplied", "The CronJob matches the spec"),
  });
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
