import { defaultsOf } from "./defaults.js";

/** The defaults of `apps/v1`. */
export const appsDefaults = defaultsOf("apps.v1", {
  DeploymentSpec: { always: { replicas: 1 } },
  ReplicaSetSpec: { always: { replicas: 1 } },
  StatefulSetSpec: { always: { replicas: 1 } },
});
