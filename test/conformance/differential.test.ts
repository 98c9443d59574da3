import { expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { apiInNamespace } from "./api.js";
import { perform, sequences } from "./operations.js";
import { connectTo, crdFile, startFake } from "./servers.js";
import { isChosenByServer, normalizer } from "./transcript.js";

const OPERATIONS = Number(process.env.KUBELOOM_DIFFERENTIAL_OPERATIONS ?? 500);
const SEED = Number(process.env.KUBELOOM_DIFFERENTIAL_SEED ?? 1);
const LENGTH = 25;

const timesOf = (object) => JSON.stringify(object?.metadata.managedFields?.map(({ time }) => time));
const allocationsOf = (object) => {
  const { clusterIP, healthCheckNodePort, ports } = object?.kind === "Service" ? object.spec : {};
  return [clusterIP, healthCheckNodePort, ...(ports ?? []).map(({ nodePort }) => nodePort)];
};
const withoutVersions = (key, value) => (key === "resourceVersion" ? undefined : value);

/** Sends operations to one server, and says what came of each: the answer, and the object afterwards. */
async function observer(connection, namespace) {
  const api = await apiInNamespace(connection, namespace);
  let allocation;
  const normalize = normalizer({ wording: false, allocation: (value) => allocation(value) });
  let live;
  const observe = async (operation) => {
    const { text: _, ...answer } = await perform(api[operation.resource], operation, live);
    const before = live;
    const { code, body } = await api[operation.resource.replace("oldG", "g")].get();
    live = code === 200 ? body : undefined;
    // It shows whether an address or a node port was kept, and where from.
    const [kept, isDry] = [allocationsOf(before), operation.dryRun];
    allocation = (value) => {
      if (kept.includes(value)) return `<kept ${kept.indexOf(value)}>`;
      return isDry || isChosenByServer(value) ? "<new>" : value;
    };
    return {
      seen: JSON.parse(JSON.stringify(normalize({ answer, live }), withoutVersions)),
      message: answer.body.message,
      wrote: before?.metadata.resourceVersion !== live?.metadata.resourceVersion,
      // Whether a write that only moves a time in managedFields is a change depends on the clock.
      timed: timesOf(before) !== timesOf(live),
    };
  };
  // The next sequence may ask for the same address.
  const dispose = async () => {
    await api.services.merge({ metadata: { finalizers: null } });
    await api.services.delete();
  };
  return Object.assign(observe, { [Symbol.asyncDispose]: dispose });
}

describeWithPlane(`random writes from seed ${SEED}`, { crds: [crdFile] }, (plane) => {
  const codes = new Set();

  sequences({ seed: SEED, count: OPERATIONS / LENGTH, length: LENGTH }).forEach(
    (sequence, index) => {
      test(`sequence ${index}, on ${sequence[0].resource}, ends the same on both servers at every step`, async () => {
        await using connection = await connectTo(plane);
        await using real = await observer(connection, `sequence-${index}`);
        const fake = await observer(startFake().connection, `sequence-${index}`);
        let state;
        for (const [step, operation] of sequence.entries()) {
          const [expected, actual] = [await real(operation), await fake(operation)];
          const context = `step ${step}: ${JSON.stringify(operation)} on ${JSON.stringify(state)}\nreal: ${expected.message}\nfake: ${actual.message}\n`;
          expect(actual.seen, context).toEqual(expected.seen);
          if (!actual.timed && !expected.timed) expect(actual.wrote, context).toBe(expected.wrote);
          state = expected.seen.live;
          codes.add(expected.seen.answer.code);
        }
      });
    },
  );

  test("met successes, conflicts and refusals", () => {
    expect([...codes]).toEqual(expect.arrayContaining([200, 201, 404, 409, 422]));
  });
});
