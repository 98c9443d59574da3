/** The most that one input may hold. Each limit is far above what real projects publish. */
export const limits = {
  /** The size of one file, download or standard input. */
  bytes: 256 * 2 ** 20,
  /** Levels of objects and lists within each other. */
  depth: 256,
  /** Values that the YAML aliases of one input may add. */
  aliasedValues: 2_000_000,
} as const;
