import { defaultsOf } from "./defaults.js";
import { roundResources } from "./pods.js";

const PENDING = { always: { phase: "Pending" } };

/** The defaults of claims, volumes and `storage.k8s.io`. */
export const storageDefaults = [
  defaultsOf("core.v1", {
    PersistentVolumeClaimSpec: { always: { volumeMode: "Filesystem" } },
    PersistentVolumeClaimStatus: PENDING,
    // The spec within a VolumeAttachment does not get these.
    PersistentVolume: {
      within: {
        spec: { always: { persistentVolumeReclaimPolicy: "Retain", volumeMode: "Filesystem" } },
      },
    },
    PersistentVolumeSpec: { adjust: roundResources("capacity") },
    PersistentVolumeStatus: PENDING,
    VolumeResourceRequirements: { adjust: roundResources("limits", "requests") },
  }),
  defaultsOf("storage.v1", {
    CSIDriverSpec: {
      always: {
        attachRequired: true,
        fsGroupPolicy: "ReadWriteOnceWithFSType",
        podInfoOnMount: false,
        requiresRepublish: false,
        seLinuxMount: false,
        storageCapacity: false,
        volumeLifecycleModes: ["Persistent"],
      },
    },
    StorageClass: { always: { reclaimPolicy: "Delete", volumeBindingMode: "Immediate" } },
  }),
].flat();
