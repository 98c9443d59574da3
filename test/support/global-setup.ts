import { findBinaries } from "../../runtime/testing/envtest/binaries.js";

/** Gets the control plane's programs once, before any test file asks for them. */
export default async function setup(): Promise<(() => void) | undefined> {
  try {
    await findBinaries();
    return undefined;
  } catch (error) {
    if (process.env.CI) throw error;
    const reason = (error as Error).message;
    // The workers inherit it, and so do not each try to download again.
    process.env.KUBELOOM_TEST_NO_CONTROL_PLANE = reason;
    // Said last, where it is seen.
    return () => console.warn(`\nThe tests that need a real apiserver were skipped. ${reason}\n`);
  }
}
