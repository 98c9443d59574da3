import { randomBytes } from "node:crypto";
import { checksum, type Readiness, readiness } from "kubeloom";
import { condition, type ErrorHandler, type Reconciler } from "kubeloom/controller";
import { statefulSets } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { podDisruptionBudgets } from "kubeloom/kubernetes/policy/v1";
import type { databases } from "../../generated/database/db.example.com/v1/index.js";
import { applyChild } from "./adopt.js";
import { budgetOf, configOf, migrationOf, secretOf, serverOf, serviceOf } from "./children.js";

/** Says what a Database consists of, in the order in which the parts depend on each other. */
export const reconcile: Reconciler<typeof databases> = async (database, context) => {
  const { disruptionBudget, migration } = database.spec;
  const password = randomBytes(24).toString("base64url");
  const secret = await context.createOwned(secrets, secretOf(database, password), { adopt: true });
  const report = (step: string, { state, message }: Readiness): Promise<void> => {
    const status = state === "Ready";
    const ready = condition(database, { type: "Ready", status, reason: step + state, message });
    return context.applyStatus({ secretName: secret.metadata.name, conditions: [ready] });
  };

  const config = await applyChild(context, configMaps, configOf(database));
  await applyChild(context, services, serviceOf(database));
  if (disruptionBudget) await applyChild(context, podDisruptionBudgets, budgetOf(database));
  await context.pruneOwned(podDisruptionBudgets);

  const server = serverOf(database, checksum(config));
  const serving = readiness(await applyChild(context, statefulSets, server));
  if (serving.state !== "Ready") return report("Server", serving);

  if (migration) {
    const job = migrationOf(database, migration);
    const migrated = readiness(await applyChild(context, jobs, job, { recreate: true }));
    if (migrated.state !== "Ready") return report("Migration", migrated);
  }
  await context.pruneOwned();
  await report("Server", serving);
};

/** Shows a failure in the `Ready` condition. The rest of the status stays. */
export const onError: ErrorHandler<typeof databases> = (database, { message }, context) =>
  context.applyStatus({
    conditions: [condition(database, { type: "Ready", status: false, reason: "Failed", message })],
  });
