import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { compact } from "../support/cluster.js";
import { apiInNamespace } from "./api.js";
import { rows } from "./rows/index.js";
import { connectTo, crdFile, startFake } from "./servers.js";
import { normalizer } from "./transcript.js";

async function run({ connection, compact }, { script, index, options }) {
  const api = await apiInNamespace(connection, `row-${index}`);
  await script({ ...api, compact });
  return options.compare === false ? [] : normalizer(options)(api.transcript);
}

describe("the fake", () => {
  for (const row of rows) test(row.title, () => run(startFake(), row));
});

describeWithPlane(
  "a real apiserver, which answers as the fake does",
  { crds: [crdFile] },
  (plane) => {
    const real = { compact: () => compact(plane) };
    beforeAll(async () => void (real.connection = await connectTo(plane)));
    afterAll(() => real.connection?.close());

    for (const row of rows)
      test(row.title, async () => {
        const expected = await run(real, row);
        expect(await run(startFake(), row)).toEqual(expected);
      });
  },
);
