// Compiled, never run: right code that stricter signatures would refuse.
import type { Connection, IntOrString } from "kubeloom";
import { condition, findCondition, isConditionTrue, withConditions } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";

// The connection may name the field manager.
declare const connection: Connection;
const client = connection.with({ fieldManager: "me" }).client(deployments, "default");
await client.apply({ metadata: { name: "web" } });
await client.apply({ metadata: { name: "web" } }, { force: true });
await client.applyStatus({ metadata: { name: "web" } });

// A schema made from protocol buffers requires no field, and lets a 64-bit integer be text.
interface Loose {
  type?: string;
  status?: string;
  reason?: string;
  observedGeneration?: IntOrString;
}
declare const object: { metadata: { name: string }; status?: { conditions?: Loose[] } };
const ready = { type: "Ready", status: true, reason: "Done" };
condition(object, ready) satisfies Loose;
findCondition(object, "Ready")?.reason satisfies string | undefined;
isConditionTrue(object, "Ready") satisfies boolean;
withConditions(object, ready) satisfies Loose[];
