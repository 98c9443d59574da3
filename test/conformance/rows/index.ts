import apply from "./apply.js";
import builtIns from "./built-ins.js";
import cel from "./cel.js";
import crds from "./crds.js";
import create from "./create.js";
import deletion from "./delete.js";
import discovery from "./discovery.js";
import fixtures from "./fixtures.js";
import kinds from "./kinds.js";
import list from "./list.js";
import malformed from "./malformed.js";
import patch from "./patch.js";
import plugins from "./plugins.js";
import schema from "./schema.js";
import services from "./services.js";
import subresources from "./subresources.js";
import update from "./update.js";
import watch from "./watch.js";
import workloads from "./workloads.js";

const areas = {
  create,
  update,
  patch,
  apply,
  delete: deletion,
  subresources,
  schema,
  list,
  watch,
  discovery,
  builtIns,
  kinds,
  malformed,
  workloads,
  crds,
  cel,
  services,
  plugins,
  fixtures,
};

export const rows = Object.entries(areas)
  .flatMap(([area, list]) => list.map((row) => ({ ...row, title: `${area}: ${row.title}` })))
  .map((row, index) => ({ ...row, index }));
