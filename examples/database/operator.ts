import type { Operator } from "kubeloom/controller";
import { statefulSets } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { podDisruptionBudgets } from "kubeloom/kubernetes/policy/v1";
import { databases } from "../../generated/database/db.example.com/v1/index.js";
import { managed } from "./children.js";
import { onError, reconcile } from "./reconcile.js";

const ours = { labelSelector: managed };

/** Runs a PostgreSQL server for each Database. Its RBAC follows from this. */
export const operator: Operator = {
  name: "database",
  leaderElection: true,
  setup(manager) {
    manager
      .controller(databases)
      .owns(secrets, ours)
      .owns(configMaps, ours)
      .owns(services, ours)
      .owns(statefulSets, ours)
      .owns(podDisruptionBudgets, ours)
      .owns(jobs, ours)
      .onError(onError)
      .reconcile(reconcile);
  },
};
