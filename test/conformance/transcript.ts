const UID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const TIMES = [
  "creationTimestamp",
  "deletionTimestamp",
  "time",
  "lastTransitionTime",
  "lastPhaseTransitionTime",
];

const ALLOCATED = /^(clusterIPs?|nodePort|healthCheckNodePort)$/;

/** Whether an address or a node port is outside the first of its range, which fixtures ask for. */
export const isChosenByServer = (value) => value > 30_085 || /^10\.96\.(?!0\.[1-9])/.test(value);

const byJson = (a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1);
const ownerKey = (entry) => [entry.manager, entry.operation, entry.apiVersion, entry.subresource];

/**
 * Makes one server's answers comparable with another's. Uids and versions become numbers in order
 * of appearance, so it still shows which are equal. What depends on the clock, or on the order of
 * a Go map, is evened out. `wording: false` leaves out messages, and `allocation` says what
 * becomes of a Service's addresses and node ports.
 */
export function normalizer({
  wording = true,
  allocation = (value) => (isChosenByServer(value) ? "<allocated>" : value),
} = {}) {
  const seen = { uid: new Map(), version: new Map() };
  const number = (kind, value) => {
    if (!seen[kind].has(value)) seen[kind].set(value, seen[kind].size + 1);
    return `<${kind} ${seen[kind].get(value)}>`;
  };

  function visit(value, key, parent) {
    if (ALLOCATED.test(key))
      return Array.isArray(value) ? value.map((each) => allocation(each)) : allocation(value);
    if (typeof value === "string") {
      if (TIMES.includes(key)) return "<time>";
      if (key === "resourceVersion") return parent.uid ? number("version", value) : "<version>";
      if (key === "continue" && value) return "<token>";
      if (key === "name" && parent.generateName && value.length <= parent.generateName.length + 5) {
        return `${value.slice(0, -5)}<suffix>`;
      }
      if (key === "message" && (parent.code >= 400 || parent.field)) {
        if (
          !wording ||
          new Set(parent.details?.causes?.map((cause) => JSON.stringify(cause))).size > 1
        )
          return "<message>";
      }
      return value.replace(UID, (uid) => number("uid", uid));
    }
    if (Array.isArray(value)) {
      if (key === "managedFields")
        value = value.toSorted((a, b) => byJson(ownerKey(a), ownerKey(b)));
      const items = value.map((item) => visit(item, undefined, value));
      if (key !== "causes" && key !== "warnings") return items;
      // The server checks metadata several times over, and repeats the causes.
      return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()].sort(byJson);
    }
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(
      Object.keys(value)
        .sort()
        .map((name) => [visit(name), visit(value[name], name, value)]),
    );
  }
  return (value) => visit(value);
}
