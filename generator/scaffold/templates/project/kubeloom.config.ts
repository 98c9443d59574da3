import { defineConfig } from "kubeloom/generator";

export default defineConfig({
  types: "apis",
  crdsOut: "config/crds",
  out: "src/generated",
});
