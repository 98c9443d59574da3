import { expect } from "vitest";
import { jsonPatch } from "../../../runtime/apiserver/patch/json-patch.js";
import { fails, isInvalid, ownWords, row, specOf, succeeds } from "./row.js";

const labels = { app: "a" };
const main = { name: "main", image: "image:1" };
const templateOf = (spec) => ({ metadata: { labels }, spec: { containers: [main], ...spec } });
const keeper = { spec: { selector: { matchLabels: labels }, template: templateOf() } };
const job = { spec: { template: templateOf({ restartPolicy: "Never" }) } };
const storage = (size) => ({
  accessModes: ["ReadWriteOnce"],
  resources: { requests: { storage: size } },
});

/** The least that each kind needs. */
const MINIMAL = {
  pods: templateOf(),
  podtemplates: { template: templateOf() },
  replicationcontrollers: { spec: { template: templateOf() } },
  replicasets: keeper,
  deployments: keeper,
  daemonsets: keeper,
  statefulsets: keeper,
  jobs: job,
  cronjobs: { spec: { schedule: "@daily", jobTemplate: job } },
};

/** A kind's minimal object with values at some paths below `base`. */
const changed = (object, base, values) =>
  jsonPatch(
    JSON.parse(JSON.stringify(object)),
    Object.entries(values).map(([path, value]) => ({
      op: "add",
      path: `/${base}.${path}`.replaceAll(".", "/"),
      value,
    })),
  );

/** Each case is some values, then the fields that the server blames for them. Both are below `base`. */
const refuses = (what, plural, base, cases) =>
  row(
    `refuses ${what}`,
    async ({ client }) => {
      const prefix = base.replace(/\.(\d+)/g, "[$1]");
      for (const [values, ...fields] of cases) {
        const attempt = client(plural).create(changed(MINIMAL[plural], base, values));
        await isInvalid(attempt, ...fields.map((field) => `${prefix}.${field}`));
      }
    },
    ownWords,
  );

/** Each case is a patch of the spec, then the fields that the server blames, if it refuses it. */
const updates = (plural, start, cases) =>
  row(
    `knows which updates of ${plural} are forbidden`,
    async ({ client }) => {
      await client(plural).given(changed(MINIMAL[plural], "spec", start));
      for (const [spec, ...fields] of cases) {
        const attempt = client(plural).strategic({ spec });
        await (fields.length > 0 ? isInvalid(attempt, ...fields) : succeeds(attempt));
      }
    },
    ownWords,
  );

const exec = { command: ["true"] };
const from = (valueFrom) => ({ env: [{ name: "A", valueFrom }] });
const volume = (source) => ({ volumes: [{ name: "v", ...source }] });
const spread = { maxSkew: 1, topologyKey: "zone", whenUnsatisfiable: "DoNotSchedule" };
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const newImage = { containers: [{ name: "main", image: "image:2" }] };

export default [
  row("fills in the defaults of each kind, and who owns them", async ({ client }) => {
    for (const [plural, object] of Object.entries(MINIMAL)) {
      const { text } = await client(plural).create(object);
      expect(text).toContain('"dnsPolicy":"ClusterFirst"');
      await succeeds(client(plural).apply("m", { ...object, metadata: { name: "b" } }));
    }
  }),
  row("fills in what a pod's parts leave out, and drops gated fields", async ({ pods }) => {
    const limits = { cpu: "0.0001", memory: "1Gi" };
    const container = {
      ...main,
      ...from({ resourceFieldRef: { resource: "limits.cpu" } }),
      ports: [{ containerPort: 80 }],
      livenessProbe: { httpGet: { port: 80 }, periodSeconds: 0 },
      lifecycle: { stopSignal: "SIGINT" },
      restartPolicy: "Never",
      resources: { limits },
    };
    const spec = {
      containers: [container],
      initContainers: [{ ...main, name: "first", restartPolicy: "Never", resources: { limits } }],
      hostNetwork: true,
      serviceAccount: "old",
      priorityClassName: "system-node-critical",
      schedulingGates: [{ name: "wait" }],
      topologySpreadConstraints: [{ ...spread, labelSelector: {}, matchLabelKeys: ["app"] }],
      volumes: [
        { name: "a" },
        { name: "empty", projected: {} },
        { name: "b", hostPath: { path: "/b" } },
        { name: "c", projected: { sources: [{ serviceAccountToken: { path: "t" } }] } },
      ],
    };
    await succeeds(pods.create(templateOf(spec)), {
      spec: { serviceAccountName: "old", priority: 2_000_001_000 },
      status: { qosClass: "Guaranteed" },
    });
  }),
  row("pulls an image each time only if it may move", async ({ pods }) => {
    const always = ["a", "a:latest", "host:5000/a", "host.io/a/b:latest"];
    const images = [...always, "a:1", `a@sha256:${"0".repeat(64)}`, "Upper", "<image>"];
    const containers = images.map((image, i) => ({ name: `c${i}`, image }));
    const spec = await specOf(pods.create(templateOf({ containers })));
    const pulled = spec.containers.filter((each) => each.imagePullPolicy === "Always");
    expect(pulled.map(({ image }) => image)).toEqual(always);
  }),
  row("gives a pod the default amounts of its namespace", async ({ client, pods }) => {
    const limits = [{ type: "Container", default: { cpu: "1" }, defaultRequest: { cpu: "500m" } }];
    await client("limitranges").given({ spec: { limits } });
    const pod = templateOf({ initContainers: [{ ...main, name: "first" }] });
    await succeeds(pods.create(pod), { status: { qosClass: "Burstable" } });
  }),
  row(
    "refuses names that are too long for what is made of them",
    async ({ client }) => {
      const unlabelled = { spec: { template: { spec: job.spec.template.spec } } };
      const named = (object, length) => ({ ...object, metadata: { name: "a".repeat(length) } });
      await isInvalid(client("jobs").create(named(unlabelled, 64)), "spec.template.labels");
      await isInvalid(client("cronjobs").create(named(MINIMAL.cronjobs, 53)), "metadata.name");
    },
    ownWords,
  ),
  row("admits a pod only with classes that exist", async ({ pods }) => {
    for (const spec of [{ priorityClassName: "x" }, { priority: 1 }, { runtimeClassName: "x" }])
      await fails(pods.create(templateOf(spec)), 403, "Forbidden");
  }),
  row("gives a new version for a repeated apply only where the server does", async ({ client }) => {
    const tolerations = [{ key: "a", operator: "Exists" }];
    const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: storage("1Gi") }];
    const more = { pods: { tolerations }, statefulsets: { volumeClaimTemplates } };
    const old = [
      { op: "replace", path: "/metadata/managedFields/0/time", value: "2020-01-01T00:00:00Z" },
    ];
    // The versions of the answers are compared between the servers.
    for (const [plural, minimal] of Object.entries(MINIMAL)) {
      const object = changed(minimal, "spec", more[plural] ?? {});
      await succeeds(client(plural).apply("m", object));
      await succeeds(
        client(plural).json([
          ...old,
          { op: "add", path: "/metadata/finalizers", value: ["x.io/a"] },
        ]),
      );
      await succeeds(client(plural).apply("m", object), { metadata: { generation: 1 } });
    }
  }),
  row("deletes an orphaning pod as it is, when asked again in the background", async ({ pods }) => {
    await pods.given(MINIMAL.pods);
    await succeeds(pods.delete({ propagationPolicy: "Orphan" }));
    await succeeds(pods.delete({ propagationPolicy: "Background" }), {
      metadata: { finalizers: ["orphan"] },
    });
    await fails(pods.get(), 404, "NotFound");
  }),
  row("keeps a pod's class when a write of its status leaves it out", async ({ pods }) => {
    await pods.given(MINIMAL.pods);
    const running = pods.put({ ...MINIMAL.pods, status: { phase: "Running" } }, { sub: "status" });
    await succeeds(running, { status: { qosClass: "BestEffort" } });
  }),

  refuses("a faulty container", "pods", "spec.containers.0", [
    [{ name: "A", image: "", imagePullPolicy: "always" }, "name", "image", "imagePullPolicy"],
    [
      { ports: [{ containerPort: 70_000, name: "a-name-that-is-long" }] },
      "ports[0].containerPort",
      "ports[0].name",
    ],
    [
      { ports: [1, 2].map((containerPort) => ({ containerPort, name: "a", hostPort: 1 })) },
      "ports[1].name",
      "ports[1].hostPort",
    ],
    [{ env: [{ name: "A=" }], envFrom: [{}] }, "env[0].name", "envFrom"],
    [from({}), "env[0].valueFrom"],
    [from({ fieldRef: { fieldPath: "metadata.labels" } }), "env[0].valueFrom.fieldRef.fieldPath"],
    [from({ resourceFieldRef: { resource: "cpu" } }), "env[0].valueFrom.resourceFieldRef.resource"],
    [
      from({ secretKeyRef: { key: "a b" } }),
      "env[0].valueFrom.secretKeyRef.name",
      "env[0].valueFrom.secretKeyRef.key",
    ],
    [
      { volumeMounts: [{ name: "x", mountPath: "/x", subPath: "/a" }] },
      "volumeMounts[0].name",
      "volumeMounts.subPath",
    ],
    [{ resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } }, "resources.requests"],
    [
      { resources: { requests: { gpu: 1, "x.io/gpu": 1 } } },
      "resources.requests[gpu]",
      "resources.limits",
    ],
    [{ livenessProbe: { successThreshold: 2 } }, "livenessProbe", "livenessProbe.successThreshold"],
    [{ readinessProbe: { exec, tcpSocket: {} } }, "readinessProbe.tcpSocket"],
    [{ startupProbe: { httpGet: { port: "80" } } }, "startupProbe.httpGet.port"],
    [{ lifecycle: { preStop: { sleep: { seconds: 31 } } } }, "lifecycle.preStop.sleep"],
    [
      { securityContext: { privileged: true, allowPrivilegeEscalation: false, runAsUser: -1 } },
      "securityContext",
      "securityContext.runAsUser",
    ],
  ]),
  refuses("a faulty pod spec", "pods", "spec", [
    [{ containers: [], hostname: "a.b", dnsPolicy: "None" }, "containers", "hostname", "dnsConfig"],
    [
      { initContainers: [{ ...main, livenessProbe: { exec } }] },
      "initContainers[0].name",
      "initContainers[0].livenessProbe",
    ],
    [{ hostAliases: [{ ip: "x" }], nodeSelector: { a: "-" } }, "hostAliases[0].ip", "nodeSelector"],
    [volume({ emptyDir: {}, secret: {} }), "volumes[0].secret"],
    [
      volume({ configMap: { items: [{ key: "a", path: "../a" }], defaultMode: 644 } }),
      "volumes[0].configMap.name",
      "volumes[0].configMap.items[0].path",
      "volumes[0].configMap.defaultMode",
    ],
    [volume({ downwardAPI: { items: [{ path: "a" }] } }), "volumes[0].downwardAPI"],
    [volume({ nfs: { server: "a", path: "a" } }), "volumes[0].nfs.path"],
    [
      { tolerations: [{ value: "a", tolerationSeconds: 1 }] },
      "tolerations[0].operator",
      "tolerations[0].effect",
    ],
    [
      { topologySpreadConstraints: [{ ...spread, maxSkew: 0 }] },
      "topologySpreadConstraints[0].maxSkew",
    ],
    [
      { affinity: { podAffinity: { [REQUIRED]: [{}] } } },
      `affinity.podAffinity.${REQUIRED}[0].topologyKey`,
    ],
    [
      { affinity: { nodeAffinity: { [REQUIRED]: {} } } },
      `affinity.nodeAffinity.${REQUIRED}.nodeSelectorTerms`,
    ],
    [
      { securityContext: { seccompProfile: { type: "Localhost" } } },
      "securityContext.seccompProfile.localhostProfile",
    ],
    [{ os: { name: "windows" }, hostPID: true }, "hostPID"],
  ]),
  refuses("a faulty Deployment", "deployments", "spec", [
    [
      { "selector.matchLabels": { app: "b" }, replicas: -1 },
      "template.metadata.labels",
      "replicas",
    ],
    [
      { selector: {}, "template.spec.restartPolicy": "Never" },
      "selector",
      "template.spec.restartPolicy",
    ],
    [{ strategy: { type: "Recreate", rollingUpdate: {} } }, "strategy.rollingUpdate"],
    [
      { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: "0%" } } },
      "strategy.rollingUpdate.maxUnavailable",
    ],
    [
      { minReadySeconds: 600, "template.metadata.labels.b": "-" },
      "progressDeadlineSeconds",
      "template.labels",
    ],
  ]),
  refuses("a faulty DaemonSet", "daemonsets", "spec", [
    [
      { updateStrategy: { rollingUpdate: { maxSurge: 1 } } },
      "updateStrategy.rollingUpdate.maxSurge",
    ],
  ]),
  refuses("a faulty StatefulSet", "statefulsets", "spec", [
    [{ serviceName: "a.b", podManagementPolicy: "x" }, "serviceName", "podManagementPolicy"],
    [{ updateStrategy: { type: "OnDelete", rollingUpdate: {} } }, "updateStrategy.rollingUpdate"],
    [
      { "template.spec.containers.0.volumeMounts": [{ name: "x", mountPath: "/x" }] },
      "template.spec.containers[0].volumeMounts[0].name",
    ],
  ]),
  refuses("a faulty Job", "jobs", "spec", [
    [
      { "template.spec.restartPolicy": "Always", backoffLimit: -1 },
      "template.spec.restartPolicy",
      "backoffLimit",
    ],
    [
      { selector: { matchLabels: labels }, backoffLimitPerIndex: 1 },
      "selector",
      "backoffLimitPerIndex",
    ],
    [
      { podFailurePolicy: { rules: [{ action: "Ignore" }] }, managedBy: "me" },
      "podFailurePolicy.rules[0]",
      "managedBy",
    ],
    [
      { completionMode: "Indexed", successPolicy: { rules: [{ succeededIndexes: "0-1" }] } },
      "successPolicy.rules[0].succeededIndexes",
    ],
  ]),
  refuses("a faulty CronJob", "cronjobs", "spec", [
    ...["* * * *", "60 * * * *", "* * * * 7", "*/0 * * * *", "@often", "TZ=UTC @daily"].map(
      (schedule) => [{ schedule }, "schedule"],
    ),
    ...["PST", "IST", "SystemV/EST5"].map((timeZone) => [{ timeZone }, "timeZone"]),
    ...["EST", "CET", "GMT"].map((timeZone) => [{ timeZone, schedule: "x" }, "schedule"]),
    [{ schedule: "1-5/2,9 ? * JAN mon-fri", timeZone: "Europe/Atlantis" }, "timeZone"],
    [
      { schedule: "@every 1h30m", timeZone: "Etc/UTC", concurrencyPolicy: "x" },
      "concurrencyPolicy",
    ],
  ]),

  updates("pods", { activeDeadlineSeconds: 10 }, [
    [newImage],
    [{ activeDeadlineSeconds: 11 }, "spec.activeDeadlineSeconds"],
    [{ containers: [{ name: "more", image: "a" }] }, "spec.containers"],
    [{ tolerations: [{ operator: "Exists" }] }, "spec.tolerations"],
    [{ nodeSelector: labels }, "spec"],
  ]),
  updates("daemonsets", {}, [
    [{ template: { spec: newImage } }],
    [{ selector: { matchExpressions: [{ key: "app", operator: "Exists" }] } }, "spec.selector"],
  ]),
  updates("statefulsets", {}, [
    [{ replicas: 2, revisionHistoryLimit: 1, template: { spec: newImage } }],
    [{ serviceName: "other" }, "spec"],
    [{ volumeClaimTemplates: [{ metadata: { name: "data" }, spec: storage("1Gi") }] }, "spec"],
  ]),
  updates("jobs", { suspend: true }, [
    [{ parallelism: 2, template: { spec: { nodeSelector: labels } } }],
    [{ template: { spec: newImage } }, "spec.template"],
    [{ completions: 2 }, "spec.completions"],
  ]),
];
