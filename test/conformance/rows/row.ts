import { expect } from "vitest";

/**
 * One behaviour. Its script asserts the behaviour on each server, and then all that the two
 * answered must be equal: but for messages with `wording: false`, not at all with `compare: false`.
 */
export const row = (title, script, options = {}) => ({ title, script, options });

/** For errors whose messages quote Go's types, or its parsers. */
export const ownWords = { wording: false };

/** Asserts a success whose body has these fields, and returns the body. */
export async function succeeds(request, fields = {}, code = undefined) {
  const answer = await request;
  expect(answer.code, answer.body.message).toBeLessThan(300);
  if (code) expect(answer.code).toBe(code);
  expect(answer.body).toMatchObject(fields);
  return answer.body;
}

/** Asserts a failure, and returns its `Status`. */
export async function fails(request, code, reason) {
  const { body, code: actual } = await request;
  expect({ code: actual, reason: body.reason }, body.message).toEqual({ code, reason });
  return body;
}

/** Asserts a 422 whose causes name exactly these fields. */
export async function isInvalid(request, ...fields) {
  const { details } = await fails(request, 422, "Invalid");
  expect(new Set(details.causes?.map(({ field }) => field))).toEqual(new Set(fields));
}

/** Asserts a success, and returns the body's `spec`. */
export const specOf = async (request) => (await succeeds(request)).spec;

/** Each manager's fields. */
export const ownersOf = ({ metadata }) =>
  Object.fromEntries(
    (metadata.managedFields ?? []).map((entry) => [entry.manager, entry.fieldsV1]),
  );

export const namesOf = ({ items }) => items.map(({ metadata }) => metadata.name);

export const withMetadata = (object, metadata) => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
});

export const HOLD = { finalizers: ["example.com/hold"] };

export const container = (name, more) => ({
  name,
  image: "image:1",
  imagePullPolicy: "IfNotPresent",
  terminationMessagePath: "/dev/termination-log",
  terminationMessagePolicy: "File",
  ...more,
});

export const template = (more) => ({
  metadata: { labels: { app: "a", tier: "b" } },
  spec: {
    containers: [container("main")],
    dnsPolicy: "ClusterFirst",
    restartPolicy: "Always",
    schedulerName: "default-scheduler",
    securityContext: {},
    terminationGracePeriodSeconds: 30,
    ...more,
  },
});

export const deployment = (spec, podSpec) => ({
  spec: {
    selector: {
      matchLabels: { app: "a" },
      matchExpressions: [{ key: "tier", operator: "In", values: ["c", "b"] }],
    },
    template: template(podSpec),
    strategy: { type: "Recreate" },
    revisionHistoryLimit: 10,
    progressDeadlineSeconds: 600,
    ...spec,
  },
});

export const pod = (more) =>
  template({
    enableServiceLinks: true,
    priority: 0,
    preemptionPolicy: "PreemptLowerPriority",
    tolerations: [{ operator: "Exists" }],
    ...more,
  });
