/**
 * The paths that field selectors take on built-in resources, besides name and namespace. The
 * server has them in code and publishes them nowhere.
 */
export const builtInSelectableFields: ReadonlyMap<string, string[]> = new Map(
  Object.entries({
    "certificatesigningrequests.certificates.k8s.io": "spec.signerName",
    "clustertrustbundles.certificates.k8s.io": "spec.signerName",
    events: `involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind
      involvedObject.name involvedObject.namespace involvedObject.resourceVersion
      involvedObject.uid reason reportingComponent source type`,
    "events.events.k8s.io": `reason regarding.apiVersion regarding.fieldPath regarding.kind
      regarding.name regarding.namespace regarding.resourceVersion regarding.uid
      reportingController type`,
    "jobs.batch": "status.successful",
    namespaces: "status.phase",
    nodes: "spec.unschedulable",
    pods: `spec.hostNetwork spec.nodeName spec.restartPolicy spec.schedulerName
      spec.serviceAccountName status.nominatedNodeName status.phase status.podIP`,
    replicationcontrollers: "status.replicas",
    "resourceslices.resource.k8s.io": "spec.driver spec.nodeName",
    secrets: "type",
    services: "spec.clusterIP spec.type",
  }).map(([resource, paths]) => [resource, paths.split(/\s+/)]),
);
