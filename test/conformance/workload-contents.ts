// Workloads for random writes. They lean on the server's defaults, and now and then break a rule.
import fc from "fast-check";

const pick = (...values) => fc.constantFrom(...values);
const rarely = (usual, rare) =>
  fc.oneof({ arbitrary: usual, weight: 12 }, { arbitrary: rare, weight: 1 });
const some = (fields, required = {}) =>
  fc.record({ ...fields, ...required }, { requiredKeys: Object.keys(required) });

const count = rarely(pick(0, 1, 2), pick(-1));
const container = some(
  {
    ports: pick([{ containerPort: 80 }], [{ containerPort: 80, name: "web" }]),
    resources: pick({ limits: { cpu: "1" } }, { requests: { cpu: "500m" } }),
    readinessProbe: pick({ httpGet: { port: 80 } }, { tcpSocket: { port: 80 } }),
  },
  { name: pick("a"), image: pick("x", "x:1") },
);
const podSpec = (required) =>
  some(
    {
      nodeSelector: pick({ a: "x" }),
      serviceAccountName: pick("x", "y"),
      tolerations: pick([{ key: "a", operator: "Exists" }]),
      volumes: pick([{ name: "v" }], [{ name: "v", secret: { secretName: "x" } }]),
    },
    { containers: rarely(fc.tuple(container), pick([{ name: "b", image: "x" }])), ...required },
  );

/** Kinds with a fixed template mostly get the same one, or few of their writes would pass. */
const steady = (required) =>
  fc.oneof(
    {
      arbitrary: some({}, { containers: pick([{ name: "a", image: "x" }]), ...required }),
      weight: 3,
    },
    { arbitrary: podSpec(required), weight: 1 },
  );
const template = (spec) =>
  fc.record({ metadata: rarely(pick({ labels: { app: "a" } }), pick({})), spec });
const keeper = { selector: pick({ matchLabels: { app: "a" } }), template: template(podSpec()) };
const job = some(
  { parallelism: count, backoffLimit: count, suspend: fc.boolean() },
  { template: template(steady({ restartPolicy: pick("Never") })) },
);
const updateStrategy = pick({}, { type: "OnDelete" }, { type: "RollingUpdate" });

/** The specs of workloads, by plural. */
export const workloadSpecs = {
  pods: steady({}),
  daemonsets: some({ minReadySeconds: count, updateStrategy }, keeper),
  statefulsets: some(
    { replicas: count, updateStrategy, serviceName: rarely(pick(""), pick("x")) },
    keeper,
  ),
  jobs: job,
  cronjobs: some(
    { suspend: fc.boolean() },
    {
      schedule: rarely(pick("@daily", "0 * * * *"), pick("0")),
      jobTemplate: fc.record({ spec: job }),
    },
  ),
};
