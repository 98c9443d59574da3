import { Command, InvalidArgumentError, Option } from "commander";
import { CHECKS } from "../score/checks.js";
import type { ScoreOptions } from "../score/index.js";

function milliseconds(seconds: string): number {
  if (Number(seconds) > 0 && Number(seconds) <= 3600) return Number(seconds) * 1000;
  throw new InvalidArgumentError("Give a number of seconds, above 0 and up to 3600.");
}

interface Flags extends Pick<ScoreOptions, "skip"> {
  readonly timeout?: number;
  readonly quietFor?: number;
}

/** `kubeloom score`. */
export function scoreCommand(): Command {
  return new Command("score")
    .description("check a project's OLM bundle, and its operator on a throwaway control plane")
    .argument("[arguments...]", "the operator's own command line, after --")
    .option("--timeout <seconds>", "how long each step may take; 30 by default", milliseconds)
    .option("--quiet-for <seconds>", "how long it must write nothing; 5 by default", milliseconds)
    .addOption(new Option("--skip <check...>", "leave these out").choices(CHECKS))
    .action(async (args: string[], { skip, timeout, quietFor }: Flags) => {
      const { score } = await import("../score/index.js");
      const { hasFailed, reportOf } = await import("../score/report.js");
      const onProgress = (activity: string): void => console.error(activity);
      const options = { args, skip, timeoutMs: timeout, quietMs: quietFor, onProgress };
      const results = await score(process.cwd(), options);
      console.log(reportOf(results));
      if (results.some(hasFailed)) process.exitCode = 1;
    });
}
