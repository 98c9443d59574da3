import { clone, deepEqual, type Fields, getField, isObject, setField } from "../../util/json.js";
import { badRequest, StatusError } from "../status.js";

const MAX_OPERATIONS = 10_000;

/** The server does not say which step failed, or why. */
function reject(): never {
  const message = "the server rejected our request due to an error in our request";
  throw new StatusError(422, "Invalid", message, {});
}

/** A place in a document. */
interface Slot {
  get(): unknown;
  insert(value: unknown): void;
  replace(value: unknown): void;
  remove(): unknown;
}

function fieldSlot(object: Fields, name: string): Slot {
  const put = (value: unknown): void => setField(object, name, value);
  return {
    get: () => getField(object, name),
    insert: put,
    replace: put,
    remove() {
      const value = Object.hasOwn(object, name) ? object[name] : reject();
      delete object[name];
      return value;
    },
  };
}

function itemSlot(list: unknown[], step: string): Slot {
  const index = (size: number): number => {
    const given = /^[-+]?\d+$/.test(step) ? Number(step) : reject();
    return given >= size || given < -size ? reject() : (given + size) % size;
  };
  return {
    get: () => list[index(list.length)],
    insert: (value) => list.splice(step === "-" ? list.length : index(list.length + 1), 0, value),
    replace: (value) => (list[index(list.length)] = value),
    remove: () => list.splice(index(list.length), 1)[0],
  };
}

function find(holder: { root: unknown }, pointer: unknown): Slot {
  if (typeof pointer !== "string" || (pointer !== "" && !pointer.includes("/"))) reject();
  let slot = fieldSlot(holder, "root");
  for (const escaped of pointer.split("/").slice(1)) {
    const step = escaped.replaceAll("~1", "/").replaceAll("~0", "~");
    const parent = slot.get();
    if (Array.isArray(parent)) slot = itemSlot(parent, step);
    else slot = isObject(parent) ? fieldSlot(parent, step) : reject();
  }
  return slot;
}

/**
 * Applies a JSON Patch as the server does, which is looser than RFC 6902: indexes may be negative,
 * `replace` adds a missing field, and `test` takes a missing field for null.
 */
export function jsonPatch(target: unknown, patch: unknown): unknown {
  if (!Array.isArray(patch) || !patch.every((step) => isObject(step ?? {}))) {
    throw badRequest("error decoding patch: a JSON Patch must be a list of operations");
  }
  if (patch.length > MAX_OPERATIONS) {
    const message = `Request entity too large: The allowed maximum operations in a JSON patch is ${MAX_OPERATIONS}, got ${patch.length}`;
    throw new StatusError(413, "RequestEntityTooLarge", message);
  }
  const holder = { root: clone(target) };
  for (const step of patch as (Fields | null)[]) {
    const { op, path, from, value = null } = step ?? reject();
    if (path === "" && op !== "replace" && op !== "test") reject();
    if (op === "move" || op === "copy") {
      const source = find(holder, from);
      const moved = op === "move" ? source.remove() : clone(source.get() ?? null);
      find(holder, path).insert(moved);
    } else if (op === "add") find(holder, path).insert(clone(value));
    else if (op === "replace") find(holder, path).replace(clone(value));
    else if (op === "remove") find(holder, path).remove();
    else if (op !== "test" || !deepEqual(find(holder, path).get() ?? null, value)) reject();
  }
  return holder.root;
}
