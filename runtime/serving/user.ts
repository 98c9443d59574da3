/** Who made a request. */
export interface UserInfo {
  /** The name that roles are bound to. */
  readonly username?: string;
  /** Tells the user from a later one of that name. */
  readonly uid?: string;
  /** The groups that the user is in. */
  readonly groups?: readonly string[];
  /** What else the authenticator said. */
  readonly extra?: { readonly [key: string]: readonly string[] };
}
