// The custom-resource rows, through a real apiserver's aggregation layer and over any storage.
// Each row's answers must equal the fake's for a CRD, which conformance.test.ts holds to a real one.
import { Apis } from "kubeloom/apiserver";
import { afterAll, beforeAll, expect, test } from "vitest";
import { apiInNamespace } from "./api.js";
import { rows } from "./rows/index.js";
import { connectTo, schemas, startFake } from "./servers.js";
import { normalizer } from "./transcript.js";

const GROUP = "/apis/test.example.com";

/** The areas that have no row for the fixtures' kinds, and why. */
const OTHER_AREAS = {
  crds: "they test the CRD API, and no CRD is installed",
  cel: "each installs a CRD of its own; apiserver/cluster.test.ts has rules on a served kind",
  builtIns: "built-in kinds",
  kinds: "built-in kinds",
  workloads: "built-in kinds",
  services: "built-in kinds",
  plugins: "built-in kinds",
  fixtures: "built-in kinds",
};

/** The custom-resource rows that cannot apply, and why. */
const EXCEPTIONS = {
  "create: refuses what is too large to store, or to read":
    "it expects etcd's limit of 1.5 MiB, where a served kind has `maxBodyBytes`",
};

/** These rows, if they ask only of ConfigMaps, are asked of a served kind instead. */
const RECAST = /^(list|watch): (?!gives no token|selects by a built-in)/;

/** The fixtures' kinds, each over the storage that `open` gives for its plural. */
export function conformanceApis(open, ...otherSchemas) {
  const stored = schemas[1].resources.filter(({ storage }) => storage);
  return stored.reduce(
    (all, { resource }) => all.serve(resource, { storage: open(resource.plural) }),
    new Apis([schemas[1], ...otherSchemas]),
  );
}

async function run({ connection, compact }, { script, index }, recast) {
  const api = await apiInNamespace(connection, `row-${index}`);
  await script({ ...api, ...(recast && { maps: api.blobs }), compact });
  return api.transcript;
}

/**
 * Declares the tests, in a suite whose plane serves `conformanceApis`. `compact` makes every storage
 * forget its history. With `every: 4`, only each fourth row runs.
 */
export function testAggregatedRows(plane, { compact, every = 1 }) {
  const real = { compact };
  beforeAll(async () => void (real.connection = await connectTo(plane)));
  afterAll(() => real.connection?.close());

  test("each exception names a row", () => {
    expect(rows.map(({ title }) => title)).toEqual(expect.arrayContaining(Object.keys(EXCEPTIONS)));
  });

  const candidates = rows.filter(({ title }) => !(title.split(":")[0] in OTHER_AREAS));
  for (const row of candidates.filter((_, i) => i % every === 0))
    test(row.title, async ({ skip }) => {
      skip(row.title in EXCEPTIONS, EXCEPTIONS[row.title]);
      let expected = await run(startFake(), row, false);
      const isCustom = expected.some(({ request }) => request?.includes(GROUP));
      skip(!isCustom && !RECAST.test(row.title), "it asks only of built-in kinds");
      if (!isCustom) expected = await run(startFake(), row, true);
      const actual = await run(real, row, !isCustom);
      if (row.options.compare === false) return;
      expect(normalizer(row.options)(actual)).toEqual(normalizer(row.options)(expected));
    });
}
