import {
  checkProfileOptions,
  PROFILE_OPTIONS,
  type ProfileOptions,
} from "../transport/config/options.js";
import { checkOptions, pickOptions } from "../util/options.js";
import { Connection } from "./connection.js";
import { CONNECTION_OPTIONS, type ConnectionOptions } from "./connection-options.js";

/** Options of `connect`. */
export interface ConnectOptions extends ProfileOptions, ConnectionOptions {
  /** How soon a connection that has gone silent is noticed and dropped. 12,000 by default. */
  healthCheckMs?: number | undefined;
}

/** Finds the cluster and credentials, and returns a connection that dials on first use. */
export async function connect(options: ConnectOptions = {}): Promise<Connection> {
  checkOptions("connect()", options, {
    ...PROFILE_OPTIONS,
    ...CONNECTION_OPTIONS,
    healthCheckMs: true,
  });
  checkProfileOptions(options);
  const { healthCheckMs = 12_000 } = options;
  if (!(Number.isFinite(healthCheckMs) && healthCheckMs > 0))
    throw new TypeError("connect() needs healthCheckMs to be a number above 0");
  // Loaded here, so that programs and tests that never dial do not pay for TLS and HTTP/2.
  const [{ findProfile }, { NetworkTransport }] = await Promise.all([
    import("../transport/config/find-profile.js"),
    import("../transport/network/network-transport.js"),
  ]);
  const profile = await findProfile(options);
  return new Connection(new NetworkTransport(profile, healthCheckMs), {
    ...pickOptions<ConnectionOptions>(options, CONNECTION_OPTIONS),
    namespace: options.namespace ?? profile.namespace,
  });
}
