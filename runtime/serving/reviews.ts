import type { Resource } from "../meta/resource.js";

const reviews = (group: string, kind: string): Resource => {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, scope: "Cluster" };
};

/** A `Gate`'s connection must be allowed to create these. */
export const tokenReviews: Resource = reviews("authentication.k8s.io", "TokenReview");

/** And these. */
export const subjectAccessReviews: Resource = reviews(
  "authorization.k8s.io",
  "SubjectAccessReview",
);
