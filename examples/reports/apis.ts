import { Apis, type Storage } from "kubeloom/apiserver";
import { scanReports } from "../../generated/reports/reports.example.com/v1/index.js";
import { schemas } from "../../generated/reports/reports.example.com/v1/schemas.js";

/** Names the reports' rows in the database. */
export const KIND = `${scanReports.plural}.${scanReports.group}`;

/** The API: every verb on ScanReports, over any storage. */
export function reportApis(storage: Storage): Apis {
  return new Apis(schemas).serve(scanReports, { storage });
}
