import { runOperator } from "kubeloom/controller";
import { bucketOperator, identity } from "./operator.js";
import { s3Store } from "./s3.js";
import { settings } from "./settings.js";

await runOperator(
  {
    ...identity,
    setup: (manager, { settings: { pollMs, ...s3 } }) =>
      bucketOperator({ store: s3Store(s3), pollMs }).setup(manager),
  },
  { settings },
);
