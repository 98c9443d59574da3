import type { Webhooks } from "kubeloom/webhook";
import * as api from "../generated/example.com/v1/index.js";

/**
 * Converts each other version of Widget to and from the hub version. Map every field that differs:
 * the server drops what the target version's schema lacks. The test beside this file fails until you do.
 */
export function register(webhooks: Webhooks): void {
  webhooks.convert(api.widgets, {
    v2: { toHub: (object) => object, fromHub: (object) => object },
  });
}
