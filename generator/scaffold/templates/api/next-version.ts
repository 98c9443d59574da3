import type { Widget as StoredVersion } from "./kind.js";

/**
 * Another version of Widget. Before its fields differ from the stored version's, run
 * `kubeloom add webhook --conversion`, or the server drops what one of them lacks.
 * @group example.com
 * @version v1
 * @subresource status
 */
export interface Widget extends StoredVersion {}
