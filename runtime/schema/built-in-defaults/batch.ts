import { defaultsOf } from "./defaults.js";
import { labelLikeTemplate } from "./pods.js";

/** The defaults of `batch/v1`. The job in a CronJob's template does not get those of a Job. */
export const batchDefaults = defaultsOf("batch.v1", {
  CronJobSpec: {
    always: {
      concurrencyPolicy: "Allow",
      failedJobsHistoryLimit: 1,
      successfulJobsHistoryLimit: 3,
      suspend: false,
    },
  },
  Job: {
    within: {
      spec: {
        always: {
          backoffLimit: (spec) => (spec.backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1),
          completionMode: "NonIndexed",
          manualSelector: false,
          parallelism(spec) {
            spec.completions ??= 1;
            return 1;
          },
          podReplacementPolicy: (spec) =>
            spec.podFailurePolicy ? "Failed" : "TerminatingOrFailed",
          suspend: false,
        },
      },
    },
    adjust: labelLikeTemplate,
  },
  PodFailurePolicyOnPodConditionsPattern: { always: { status: "True" } },
});
