import { isDeepStrictEqual } from "node:util";
import { normalizer } from "../transcript.js";

/** The rows of the report, each with the share of its cases on which the servers must agree. */
export const ROWS = {
  content: { title: "Content after creating built-in objects", target: 0.97 },
  mistakes: { title: "Mistakes refused, with the same field paths", target: 0.97 },
  updates: { title: "Forbidden updates refused, with the same field paths", target: 0.97 },
  cel: { title: "CEL violations refused, with the same field paths", target: 1 },
  custom: { title: "Content of custom resources, after any write", target: 1 },
  changed: { title: "Content after accepted changes and applies", target: 0.97 },
  accepted: { title: "Accepted writes with no false refusal", target: 1 },
};

/** One for each server. They hide the addresses and node ports that were not asked for. */
function normalizersFor(...given) {
  const words = JSON.stringify(given).match(/-?\w[\w.:]*/g);
  const allocation = (value) => (words.includes(String(value)) ? value : "<allocated>");
  return [normalizer({ allocation }), normalizer({ allocation })];
}

const show = (value) => JSON.stringify(value)?.slice(0, 200) ?? "nothing";

function contentDifferences(real, fake, path = "") {
  if (isDeepStrictEqual(real, fake)) return [];
  if (!real || !fake || typeof real !== "object" || typeof fake !== "object")
    return [{ path, detail: `real ${show(real)}, fake ${show(fake)}` }];
  return [...new Set([...Object.keys(real), ...Object.keys(fake)])].flatMap((key) =>
    contentDifferences(real[key], fake[key], `${path}${Array.isArray(real) ? "[]" : `.${key}`}`),
  );
}

function refusalDifferences(real, fake, strictness) {
  const [expected, actual] = [real, fake].map(({ code, body }) => {
    const causes = code < 400 ? [] : (body.details?.causes ?? [{ message: body.message }]);
    const keyOf = ({ field = `<${code}>`, reason, message }) =>
      [field, reason, message].slice(0, strictness).join(" ");
    return new Map(causes.map((cause) => [keyOf(cause), cause]));
  });
  const only = (who, own, other) =>
    [...own]
      .filter(([key]) => !other.has(key))
      .map(([, { field = "<no field>", message }]) => ({
        path: `${field.replace(/\[[^\]]*\]/g, "[]")} (${who} only)`,
        detail: message?.slice(0, 300),
      }));
  return [...only("real", expected, actual), ...only("fake", actual, expected)];
}

/**
 * A function that takes one sample's trials in order, each with the fake's answer, and gives the
 * rows that it counts in and what differs. Of a cause, it compares `strictness` parts: the field,
 * the reason and the message.
 */
export function judgeOf({ object, custom }, strictness) {
  const normalizers = normalizersFor(object);
  return ({ step, change, answer: real }, fake) => {
    if (step === "chore") {
      [real, fake].forEach(({ body }, i) => normalizers[i](body));
      return [];
    }
    const refusals = refusalDifferences(real, fake, strictness);
    if (real.code >= 400) {
      const row = custom ? (change ? "cel" : "custom") : step === "update" ? "updates" : "mistakes";
      return [{ row, differences: refusals }];
    }
    const accepted = { row: "accepted", differences: refusals };
    // One of the server's own controllers has got there first.
    if (real.body.metadata?.managedFields?.some(({ subresource }) => subresource))
      return [accepted];
    // Each dry run has an identity of its own.
    const [expected, actual] = (change ? normalizersFor(object, change) : normalizers).map(
      (normalize, i) => normalize([real, fake][i].body),
    );
    const row = custom ? "custom" : step === "create" ? "content" : "changed";
    return [
      accepted,
      { row, differences: fake.code >= 400 ? refusals : contentDifferences(expected, actual) },
    ];
  };
}
