import type { Condition } from "kubeloom";

/**
 * Widget is an example to change. These types and their markers become its CRD.
 * @group example.com
 * @version v1
 * @storageversion
 * @scope Namespaced
 * @subresource status
 * @printcolumn name=Ready jsonPath=.status.conditions[?(@.type=="Ready")].status
 * @printcolumn name=Age jsonPath=.metadata.creationTimestamp
 */
export interface Widget {
  spec: WidgetSpec;
  status?: WidgetStatus;
}

/** What the user asks for. */
export interface WidgetSpec {
  /**
   * Any text.
   * @maxLength 1024
   */
  message?: string;
}

/** What the controller has observed. */
export interface WidgetStatus {
  /** @listType map @listMapKey type */
  conditions?: Condition[];
}
