import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { Sandbox } from "../../runtime/testing/envtest/sandbox.js";

/** Prepares what test files share. They learn of it through the environment, which they inherit. */
export default async function setup(): Promise<() => Promise<void>> {
  let missing: string | undefined;
  try {
    await findBinaries();
  } catch (error) {
    if (process.env.CI) throw error;
    // So that each file does not try the download again.
    process.env.KUBELOOM_TEST_NO_CONTROL_PLANE = missing = (error as Error).message;
  }
  const shared = new Sandbox();
  process.env.KUBELOOM_TEST_SHARED = shared.folder;

  return async () => {
    await shared.close();
    // Said last, where it is seen.
    if (missing) console.warn(`\nThe tests that need a real apiserver were skipped. ${missing}\n`);
  };
}
