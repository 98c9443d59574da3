/**
 * The built-in kinds whose objects all have a `metadata.generation`, by qualified name. A CSIDriver
 * gets one only when it changes, and a pod from before Kubernetes 1.33 has none.
 */
export const kindsWithGeneration: ReadonlySet<string> = new Set(
  `podtemplates replicationcontrollers daemonsets.apps deployments.apps replicasets.apps
  statefulsets.apps cronjobs.batch jobs.batch poddisruptionbudgets.policy
  ingressclasses.networking.k8s.io ingresses.networking.k8s.io networkpolicies.networking.k8s.io
  endpointslices.discovery.k8s.io deviceclasses.resource.k8s.io resourceslices.resource.k8s.io
  mutatingwebhookconfigurations.admissionregistration.k8s.io
  validatingwebhookconfigurations.admissionregistration.k8s.io
  validatingadmissionpolicies.admissionregistration.k8s.io
  validatingadmissionpolicybindings.admissionregistration.k8s.io
  customresourcedefinitions.apiextensions.k8s.io flowschemas.flowcontrol.apiserver.k8s.io
  prioritylevelconfigurations.flowcontrol.apiserver.k8s.io
  priorityclasses.scheduling.k8s.io`.split(/\s+/),
);
