import { readdirSync } from "node:fs";
import { join } from "node:path";
import { objectsIn } from "./compiler.js";
import { fixtures } from "./support.js";

/** Small tricky CRDs, each with objects that a real apiserver accepts and rejects. */
export const cases = readdirSync(join(fixtures, "cases")).map((name) => {
  const folder = join(fixtures, "cases", name);
  const samples = [
    ["valid", "accepted"],
    ["invalid", "rejected"],
  ].flatMap(([file, verdict]) =>
    objectsIn(join(folder, `${file}.yaml`)).map((object) => ({
      name: `${name}/${object.metadata.name}`,
      object,
      verdict,
    })),
  );
  return { name, crd: join(folder, "crd.yaml"), samples };
});
