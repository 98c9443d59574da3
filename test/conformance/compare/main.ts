// What hack/compare-fake runs.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { decodeJson } from "../../../runtime/meta/decode.js";
import { stringifyJson } from "../../../runtime/meta/encode.js";
import { apiOn } from "../api.js";
import { startFake } from "../servers.js";
import { judgeOf, ROWS } from "./judge.js";
import { readMaterial } from "./material.js";
import { DROPPED, record, send } from "./record.js";

const USAGE = `Usage: hack/compare-fake FOLDER [OPTION...]

Sends every manifest under FOLDER to the fake and to a test control plane, as it is and with seeded
mistakes and updates. Custom resources need their CRDs in FOLDER, and objects are made up for each
CEL rule of those. Fails if a row misses its target.

  --kind REGEX     Only the kinds whose whole name matches, such as 'Service|Ingress'
  --built-in       No custom resources
  --changes N      Mistakes to try on each object, and as many updates (12; thrice that for CEL)
  --seed TEXT      Other mistakes and updates
  --differences    Lists what differs, grouped by path, with an example of each
  --reasons        Causes must also have the same reasons
  --wording        Causes must also have the same reasons and messages
  --answers FILE   Saves the real server's answers, or replays them if FILE exists`;

const flag = { type: "boolean" };
const text = (fallback) => ({ type: "string", default: fallback });
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    kind: text(".*"),
    "built-in": flag,
    changes: text("12"),
    seed: text("1"),
    differences: flag,
    reasons: flag,
    wording: flag,
    answers: text(""),
    help: flag,
  },
});
const [folder] = positionals;
if (options.help || positionals.length !== 1 || !existsSync(folder) || !(options.changes >= 0)) {
  console.error(USAGE);
  process.exit(options.help ? 0 : 2);
}

const kinds = new RegExp(`^(${options.kind})$`, "i");
const material = await readMaterial(folder, ({ kind }) => kinds.test(kind), options["built-in"]);
const isReplay = existsSync(options.answers);
const recorded = isReplay
  ? decodeJson(readFileSync(options.answers, "utf8"))
  : await record(material, { seed: options.seed, count: Number(options.changes) });
if (options.answers && !isReplay) writeFileSync(options.answers, stringifyJson(recorded));
const records = recorded.filter(
  ({ object, custom }) => kinds.test(object.kind) && !(custom && options["built-in"]),
);
if (records.length === 0) {
  console.error(`${folder} holds no manifest of a kind that is asked for and served`);
  process.exit(2);
}

const rows = Object.fromEntries(
  Object.entries(ROWS).map(([id, row]) => [id, { ...row, all: 0, same: 0, paths: new Map() }]),
);
const fake = apiOn(startFake({ schemas: material.schemas }).connection);
for (const sample of records) {
  const judge = judgeOf(sample, options.wording ? 3 : options.reasons ? 2 : 1);
  for (const trial of sample.trials) {
    if (trial.answer.code === DROPPED) {
      const what = `${sample.place} ${trial.step} ${stringifyJson(trial.change ?? "as it is")}`;
      console.error(`Left out, as the real server gave no answer: ${what.slice(0, 300)}`);
      continue;
    }
    for (const { row: id, differences } of judge(trial, await send(fake, trial.request))) {
      const row = rows[id];
      row.all++;
      if (differences.length === 0) row.same++;
      for (const { path, detail } of differences) {
        const key = `${sample.object.kind} ${path}`;
        const what = `${trial.step} ${stringifyJson(trial.change ?? "as it is").slice(0, 300)}`;
        const group = row.paths.get(key) ?? {
          count: 0,
          lines: [detail, `${sample.place} ${what}`],
        };
        row.paths.set(key, { ...group, count: group.count + 1 });
      }
    }
  }
}

for (const { title, paths } of options.differences ? Object.values(rows) : []) {
  if (paths.size > 0) console.log(`\n## ${title}`);
  for (const [key, { count, lines }] of [...paths].sort(([, a], [, b]) => b.count - a.count))
    console.log([`${count} ${key}`, ...lines].join("\n    "));
}
console.log(`\n${records.filter(({ rules }) => !rules).length} objects`);
const rules = new Set(records.flatMap((each) => each.rules ?? []).map(({ rule }) => rule));
if (rules.size > 0) {
  // A rule is known by its message, so one that computes its message is not counted.
  const broken = records.flatMap(({ rules: own = [], trials }) => {
    const said = trials.map(({ answer }) => answer.body.message).join();
    return own.filter(({ rule, message }) => said.includes((message || rule).trim()));
  });
  const count = new Set(broken.map(({ rule }) => rule)).size;
  console.log(`${rules.size} different CEL rules, of which at least ${count} refused a write`);
}
for (const { title, target, all, same } of Object.values(rows)) {
  const share = all > 0 ? `${(Math.floor((same / all) * 1000) / 10).toFixed(1)}%` : "";
  const missed = same < all * target ? `below ${target * 100}%` : "";
  const figures = `${`${same} of ${all}`.padStart(16)} ${share.padStart(7)}  ${missed}`;
  console.log(`${title.padEnd(54)}${figures}`.trimEnd());
  if (missed) process.exitCode = 1;
}
