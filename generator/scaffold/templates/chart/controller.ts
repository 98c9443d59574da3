import { chartController } from "kubeloom/chart";
import type { Manager } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import * as api from "../generated/example.com/v1/index.js";

/** Runs the chart for each Widget. The operator's RBAC rules follow from this. */
export function setup(manager: Manager): void {
  chartController(manager, api.widgets, {
    chart: "my-chart",
    // A release that holds any other kind is refused.
    kinds: [deployments],
  });
}
