import { keyOf } from "kubeloom";

/** A logger that keeps its lines. */
export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, debug() {}, info: at("info"), warn: at("warn"), error: at("error") };
}

/** An event handler that rebuilds the state from events alone, and notes each one that cannot follow from it. */
export function replayer() {
  const state = new Map();
  const events = [];
  const faults = [];
  const note = (type, object, follows) => {
    events.push(`${type} ${object.metadata.name}`);
    if (!follows) faults.push(events.at(-1));
    if (type === "delete") state.delete(keyOf(object));
    else state.set(keyOf(object), object);
  };
  const held = (object) => state.get(keyOf(object));
  return {
    state,
    events,
    faults,
    onAdd: (object) => note("add", object, !held(object)),
    onUpdate: (previous, object) =>
      note(
        "update",
        object,
        held(object) === previous &&
          previous.metadata.uid === object.metadata.uid &&
          Number(previous.metadata.resourceVersion) <= Number(object.metadata.resourceVersion),
      ),
    onDelete: (object) =>
      note("delete", object, held(object)?.metadata.uid === object.metadata.uid),
  };
}

/** Objects by key, to compare without regard to order. */
export const byKey = (objects) =>
  Object.fromEntries([...objects].map((object) => [keyOf(object), object]));
