/** An entry of a kustomization's `images`. */
export interface ImageChange {
  readonly name?: string;
  readonly newName?: string;
  readonly newTag?: string;
  readonly digest?: string;
}

/** The parts of an image's name. */
export interface Image {
  readonly repository: string;
  readonly tag: string | undefined;
  readonly digest: string | undefined;
}

/** The image that Kustomize makes of a container's. Each change applies to the result of the last. */
export function changedImage(image: string, changes: readonly ImageChange[]): Image {
  const [, repository = image, tag, digest] =
    /^([^@]*?)(?::([^:/@]+))?(?:@(.+))?$/.exec(image) ?? [];
  let result: Image = { repository, tag, digest };
  for (const change of changes) {
    if (change.name !== result.repository) continue;
    if (change.newTag ?? change.digest)
      result = { ...result, tag: change.newTag, digest: change.digest };
    result = { ...result, repository: change.newName ?? result.repository };
  }
  return result;
}
