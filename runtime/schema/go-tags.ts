// OpenAPI does not say how Go writes a field that is unset, so the common fields are named here.

/** Optional fields that the server leaves out when they are `0` or `false`. */
export const OMITTED_WHEN_ZERO: ReadonlySet<string> = new Set(
  `active availableReplicas currentReplicas failed fullyLabeledReplicas numberAvailable
  numberUnavailable readyReplicas succeeded unavailableReplicas updatedNumberScheduled
  updatedReplicas minReadySeconds paused hostIPC hostNetwork hostPID stdin stdinOnce tty readOnly
  chapAuthDiscovery chapAuthSession sslEnabled AWSElasticBlockStoreVolumeSource.partition
  GCEPersistentDiskVolumeSource.partition Probe.failureThreshold Probe.periodSeconds
  Probe.successThreshold Probe.timeoutSeconds
  hostPort initialDelaySeconds nodePort publishNotReadyAddresses unschedulable observedGeneration
  globalDefault deprecatedCount Event.count DeploymentStatus.replicas healthCheckNodePort
  ServiceBackendPort.number insecureSkipTLSVerify clusterScope ExactDeviceRequest.count
  DeviceSubRequest.count parentRef`.split(/\s+/),
);

/** The optional text that the server keeps when it is empty, as Go holds it by a pointer. */
export const KEPT_WHEN_EMPTY: ReadonlySet<string> = new Set(
  `fsGroupChangePolicy gmsaCredentialSpec gmsaCredentialSpecName localhostProfile managedBy
  mountPropagation nodeAffinityPolicy nodeTaintsPolicy procMount recursiveReadOnly runAsUserName
  supplementalGroupsPolicy timeZone Container.restartPolicy
  appProtocol holderIdentity ingressClassName preferredHolder runtimeClassName
  volumeAttributesClassName CSIVolumeSource.fsType Endpoint.zone PodDNSConfigOption.value
  EndpointPort.name HostPathVolumeSource.type
  PersistentVolumeClaimSpec.storageClassName TypedLocalObjectReference.apiGroup
  TypedObjectReference.apiGroup TypedObjectReference.namespace loadBalancerClass
  trafficDistribution internalTrafficPolicy ipFamilyPolicy EndpointAddress.nodeName Endpoint.hostname
  Endpoint.nodeName reclaimPolicy volumeMode volumeBindingMode fsGroupPolicy persistentVolumeName
  LocalVolumeSource.fsType WebhookClientConfig.url ServiceReference.path Validation.reason
  failurePolicy matchPolicy unhealthyPodEvictionPolicy NetworkPolicyPort.protocol
  IngressClassParametersReference.apiGroup IngressClassParametersReference.scope`.split(/\s+/),
);

/** Lists that the server writes as `null` when they are empty. */
export const NULL_WHEN_EMPTY: ReadonlySet<string> = new Set([
  "ClusterRole.rules",
  "CustomResourceDefinitionStatus.conditions",
  "CSINodeDriver.topologyKeys",
  "CSINodeSpec.drivers",
  "DeviceClaim.requests",
  "EndpointSlice.endpoints",
  "EndpointSlice.ports",
  "HorizontalPodAutoscalerStatus.currentMetrics",
  "LimitRangeSpec.limits",
  "ResourceSliceSpec.devices",
  "Role.rules",
  "PodFailurePolicy.rules",
  "ProjectedVolumeSource.sources",
]);

/** Times and pointers that the server writes as `null` when they are unset. */
export const NULL_WHEN_UNSET: ReadonlySet<string> = new Set(
  `deprecatedFirstTimestamp deprecatedLastTimestamp eventTime finishedAt firstTimestamp
  lastHeartbeatTime lastProbeTime lastTimestamp lastTransitionTime lastUpdateTime
  startedAt lastObservedTime secretNamespace
  TypedLocalObjectReference.apiGroup TypedObjectReference.apiGroup`.split(/\s+/),
);

type Parent = { readonly goType: string | undefined };

/** Whether a field is in one of these sets. */
export function isAmong(fields: ReadonlySet<string>, name: string, parent: Parent): boolean {
  return fields.has(name) || fields.has(`${parent.goType}.${name}`);
}

/** Whether the server writes a field as `null` when it has no value. */
export function isNullByDefault(name: string, parent: Parent): boolean {
  return isAmong(NULL_WHEN_UNSET, name, parent) || isAmong(NULL_WHEN_EMPTY, name, parent);
}
