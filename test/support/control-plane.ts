import { afterAll, beforeAll, describe, test } from "vitest";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from "../../runtime/testing/envtest/control-plane.js";

/** Why there is no control plane on this machine, if there is none. */
export const noControlPlane: string | undefined =
  process.env.KUBELOOM_TEST_NO_CONTROL_PLANE ??
  (await findBinaries().then(
    () => undefined,
    (error: Error) => error.message,
  ));

/** A suite that needs something. Given why that is `missing`, it skips, or fails when CI is set. */
export function describeUnless(missing: string | undefined, name: string, body: () => void): void {
  if (missing === undefined) describe(name, body);
  else if (!process.env.CI) {
    console.warn(`Skipped "${name}": ${missing}`);
    describe.skip(name, body);
  } else {
    test(name, () => {
      throw new Error(`CI may not skip this suite. ${missing}`);
    });
  }
}

/**
 * A suite with its own control plane. `plane` is filled in before the suite's own `beforeAll`
 * hooks run, so read its fields in hooks and tests only.
 */
export function describeWithPlane(
  name: string,
  options: ControlPlaneOptions,
  body: (plane: ControlPlane) => void,
): void {
  describeUnless(noControlPlane, name, () => {
    const plane = {} as ControlPlane;
    beforeAll(async () => void Object.assign(plane, await startControlPlane(options)));
    afterAll(() => plane.stop?.());
    body(plane);
  });
}
