import type { Webhooks } from "kubeloom/webhook";
import * as api from "../generated/example.com/v1/index.js";

/** Judges each Widget after the schema has. Add `update` or `delete` to judge those too. */
export function register(webhooks: Webhooks): void {
  webhooks.validate(api.widgets, {
    create({ metadata }, review) {
      if (metadata.name.length > 63) {
        review.invalid("metadata.name", "must have at most 63 characters, to fit in a label");
      }
    },
  });
}
