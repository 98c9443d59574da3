import { runOperator } from "kubeloom/controller";
import { operator } from "./operator.js";

await runOperator(operator);
