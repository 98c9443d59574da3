import { expect } from "vitest";
import { deployment, pod, row, template } from "./row.js";

const { selector } = deployment().spec;
const workload = { spec: { selector, template: template() } };
const job = { spec: { template: template({ restartPolicy: "Never" }) } };
const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" };
const storage = { accessModes: ["ReadWriteOnce"] };
const rules = [
  {
    apiGroups: ["none.example.com"],
    apiVersions: ["v1"],
    operations: ["CREATE"],
    resources: ["nothings"],
  },
];
const webhooks = [
  {
    name: "a.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: "https://127.0.0.1:1" },
  },
];
const slower = [{ ...webhooks[0], timeoutSeconds: 5 }];
const limit = (cpu) => ({ spec: { limits: [{ type: "Pod", max: { cpu } }] } });
const later = { spec: { minReadySeconds: 5 } };

/** For each built-in kind: a valid object, and a valid change to what it asks for. */
export const kinds = {
  configmaps: [{}, { data: { a: "b" } }],
  endpoints: [{}],
  limitranges: [limit("1"), limit("2")],
  namespaces: [{}],
  nodes: [{}, { spec: { unschedulable: true } }],
  persistentvolumeclaims: [
    { spec: { ...storage, resources: { requests: { storage: "1Gi" } } } },
    { spec: { volumeName: "v" } },
  ],
  persistentvolumes: [
    { spec: { ...storage, capacity: { storage: "1Gi" }, hostPath: { path: "/x" } } },
    { spec: { storageClassName: "c" } },
  ],
  pods: [pod(), { spec: { activeDeadlineSeconds: 5 } }],
  podtemplates: [{ template: template() }, { template: { spec: { hostname: "h" } } }],
  replicationcontrollers: [{ spec: { template: template() } }, later],
  resourcequotas: [{}, { spec: { hard: { pods: "1" } } }],
  secrets: [{}],
  serviceaccounts: [{}],
  services: [
    { spec: { type: "ExternalName", externalName: "example.com" } },
    { spec: { externalName: "example.org" } },
  ],
  controllerrevisions: [{ data: {}, revision: 1 }, { revision: 2 }],
  daemonsets: [workload, later],
  deployments: [workload, later],
  replicasets: [workload, later],
  statefulsets: [workload, later],
  cronjobs: [{ spec: { schedule: "@daily", jobTemplate: job } }, { spec: { suspend: true } }],
  jobs: [{ spec: { ...job.spec, manualSelector: true, selector } }, { spec: { suspend: true } }],
  "horizontalpodautoscalers/v2": [
    {
      spec: {
        maxReplicas: 1,
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "d" },
      },
    },
    { spec: { maxReplicas: 2 } },
  ],
  leases: [{}, { spec: { holderIdentity: "me" } }],
  endpointslices: [{ addressType: "IPv4", endpoints: [] }, { ports: [{ name: "p" }] }],
  ingressclasses: [{ spec: { controller: "example.com/c" } }],
  ingresses: [{ spec: { rules: [{ host: "example.com" }] } }, { spec: { ingressClassName: "c" } }],
  networkpolicies: [{ spec: {} }, { spec: { policyTypes: ["Egress"] } }],
  runtimeclasses: [{ handler: "h" }],
  poddisruptionbudgets: [{ spec: {} }, { spec: { minAvailable: 1 } }],
  clusterrolebindings: [{ roleRef }],
  clusterroles: [{}],
  rolebindings: [{ roleRef }],
  roles: [{}],
  priorityclasses: [{ value: 1 }, { description: "d" }],
  csidrivers: [{ spec: {} }, { spec: { requiresRepublish: true } }],
  csinodes: [{ spec: { drivers: [] } }],
  csistoragecapacities: [{ storageClassName: "c" }],
  storageclasses: [{ provisioner: "example.com/p" }],
  volumeattachments: [
    { spec: { attacher: "a", nodeName: "n", source: { persistentVolumeName: "v" } } },
  ],
  volumeattributesclasses: [{ driverName: "d", parameters: { a: "b" } }],
  deviceclasses: [{ spec: {} }, { spec: { selectors: [{ cel: { expression: "true" } }] } }],
  resourceclaims: [{ spec: {} }],
  resourceclaimtemplates: [{ spec: { spec: {} } }],
  resourceslices: [
    {
      spec: { driver: "d.example.com", allNodes: true, pool: { name: "p", resourceSliceCount: 1 } },
    },
    { spec: { pool: { generation: 2 } } },
  ],
  mutatingwebhookconfigurations: [{ webhooks }, { webhooks: slower }],
  validatingwebhookconfigurations: [{ webhooks }, { webhooks: slower }],
  validatingadmissionpolicies: [
    { spec: { matchConstraints: { resourceRules: rules }, validations: [{ expression: "true" }] } },
    { spec: { failurePolicy: "Ignore" } },
  ],
  validatingadmissionpolicybindings: [
    { spec: { policyName: "p", validationActions: ["Warn"] } },
    { spec: { policyName: "q" } },
  ],
  prioritylevelconfigurations: [
    { spec: { type: "Limited", limited: { limitResponse: { type: "Reject" } } } },
    { spec: { limited: { lendablePercent: 1 } } },
  ],
};

/** What a kind does with the requests in which kinds differ. Go's defaults do not show in this. */
async function traitsOf(client, object, change) {
  const dry = { dryRun: "All" };
  const named = async (name) => (await client.create({ ...object, metadata: { name } }, dry)).code;
  const names = {
    dotted: await named(`${client.name}.b`),
    digit: await named(`1${client.name}`),
    colon: await named(`${client.name}:b`),
  };
  const putOfMissing = (await client.put(object, dry)).code;
  const created = await client.given(object);
  const putWithoutVersion = (
    await client.put(
      { ...created, metadata: { ...created.metadata, resourceVersion: undefined } },
      dry,
    )
  ).code;
  const finalizer = (await client.merge({ metadata: { finalizers: ["unqualified"] } }, dry)).code;
  const viaStatus = await client.merge(
    { metadata: { labels: { a: "b" }, annotations: { a: "b" } } },
    { ...dry, sub: "status" },
  );
  const changed = await client.merge(change ?? {});
  expect(changed.code, changed.body.message).toBe(200);
  const deleted = (await client.delete()).body;
  return {
    names,
    putOfMissing,
    putWithoutVersion,
    finalizer,
    status: [
      viaStatus.code,
      viaStatus.body.metadata.labels?.a,
      viaStatus.body.metadata.annotations?.a,
      created.status?.phase,
    ],
    generations: [created.metadata.generation, changed.body.metadata.generation],
    deleted: [deleted.kind, deleted.metadata.finalizers?.includes("orphan") ?? false],
  };
}

export default Object.entries(kinds).map(([id, [object, change]]) =>
  row(
    `${id} have their own names, generations, updates and deletes`,
    async ({ client, transcript }) => {
      const traits = await traitsOf(client(id), object, change);
      transcript.splice(0, Infinity, JSON.stringify(traits));
    },
  ),
);
