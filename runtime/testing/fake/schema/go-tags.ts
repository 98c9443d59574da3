// OpenAPI does not say how Go writes a field that is unset, so the common fields are named here.

/** Optional fields that the server leaves out when they are `0`, `false` or empty text. */
export const OMITTED_WHEN_ZERO: ReadonlySet<string> = new Set(
  `active availableReplicas currentReplicas failed fullyLabeledReplicas numberAvailable
  numberUnavailable readyReplicas succeeded unavailableReplicas updatedNumberScheduled
  updatedReplicas message reason minReadySeconds paused hostIPC hostNetwork hostPID nodeName
  serviceAccountName stdin stdinOnce tty workingDir value subPath readOnly hostPort
  initialDelaySeconds nodePort publishNotReadyAddresses unschedulable observedGeneration
  DeploymentStatus.replicas`.split(/\s+/),
);

/** Times that the server writes as `null` when they are unset. */
export const NULL_WHEN_UNSET: ReadonlySet<string> = new Set(
  `deprecatedFirstTimestamp deprecatedLastTimestamp eventTime finishedAt firstTimestamp
  lastHeartbeatTime lastProbeTime lastTimestamp lastTransitionTime lastUpdateTime
  startedAt`.split(/\s+/),
);
