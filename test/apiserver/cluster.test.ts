import { memoryStorage } from "kubeloom/apiserver";
import { conformanceApis, testAggregatedRows } from "../conformance/aggregated.js";
import { describeWithPlane } from "../support/control-plane.js";
const storages = [];
const apis = conformanceApis(() => storages[storages.push(memoryStorage()) - 1]);
describeWithPlane("aggregated", { apis, timeoutMs: 30000 }, (plane) => {
  testAggregatedRows(plane, { compact: async () => storages.forEach((each) => each.compact()) });
});
