import { guarantees } from "./guarantees.js";
import { fakeServer } from "./support.js";

const server = fakeServer();

guarantees((options) => server.connect(options), { lagMs: 200, real: false });
