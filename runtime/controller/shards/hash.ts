/**
 * The shard, from 0 to `count - 1`, of a key such as `namespace/name`. Replicas of different
 * releases work side by side, so it is the same in every release.
 */
export function shardOf(key: string, count: number): number {
  // FNV-1a over UTF-16 code units.
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++)
    hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  // Its low bits depend only on the low bits of each letter, which MurmurHash3's last step mends.
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) % count;
}
