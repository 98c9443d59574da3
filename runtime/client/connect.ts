import type { ProfileOptions } from "../transport/config/find-profile.js";
import { Connection, type ConnectionOptions } from "./connection.js";

/** Options of `connect`. */
export interface ConnectOptions extends ProfileOptions, ConnectionOptions {
  /** How soon a connection that has gone silent is noticed and dropped. 12,000 by default. */
  healthCheckMs?: number | undefined;
}

/** Finds the cluster and credentials, and returns a connection that dials on first use. */
export async function connect(options: ConnectOptions = {}): Promise<Connection> {
  // Loaded here, so that programs and tests that never dial do not pay for TLS and HTTP/2.
  const [{ findProfile }, { NetworkTransport }] = await Promise.all([
    import("../transport/config/find-profile.js"),
    import("../transport/network/network-transport.js"),
  ]);
  const profile = await findProfile(options);
  return new Connection(new NetworkTransport(profile, options.healthCheckMs ?? 12_000), {
    ...options,
    namespace: options.namespace ?? profile.namespace,
  });
}
