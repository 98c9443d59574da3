import type { Webhooks } from "kubeloom/webhook";
import * as api from "../generated/example.com/v1/index.js";

/** Edits each Widget as it is written. The schema is checked later, so any field may be absent. */
export function register(webhooks: Webhooks): void {
  webhooks.default(api.widgets, (widget) => {
    const labels = ((widget.metadata ??= {}).labels ??= {});
    labels["app.kubernetes.io/part-of"] ??= "my-operator";
  });
}
