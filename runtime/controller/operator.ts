import type { Manager } from "./manager/manager.js";
import type { ManagerOptions } from "./manager/options.js";

/** A whole operator, from which it can be run, tested and given its RBAC. */
export interface Operator extends ManagerOptions {
  /** Declares its controllers and runnables. It makes no request, so that it works with no cluster. */
  setup(manager: Manager): void | Promise<void>;
}
