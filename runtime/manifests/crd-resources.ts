import type { ResourceSchema } from "../meta/schema.js";
import { byVersionPriority } from "../meta/versions.js";
import type { Crd, CrdVersion } from "./crd.js";

/** What the server says of a deprecated version whose CRD gives no words for it. */
function defaultWarning({ group, names, versions }: Crd["spec"], version: string): string {
  const [best] = versions
    .filter(({ name, served, deprecated }) => name === version || (served && !deprecated))
    .map(({ name }) => name)
    .sort(byVersionPriority);
  const advice = best === version ? "" : `; use ${group}/${best} ${names.kind}`;
  return `${group}/${version} ${names.kind} is deprecated${advice}`;
}

/** What a server needs to serve one version of a CRD. */
export function resourceSchemaOf(spec: Crd["spec"], version: CrdVersion): ResourceSchema {
  const { group, scope, names } = spec;
  const { kind, plural, shortNames, categories } = names;
  const { status, scale } = version.subresources ?? {};
  const subresources = [...(status ? ["status"] : []), ...(scale ? ["scale"] : [])];
  const fields = version.selectableFields?.map(({ jsonPath }) => jsonPath.replace(/^\./, ""));
  const deprecationWarning = version.deprecationWarning ?? defaultWarning(spec, version.name);
  const printerColumns = version.additionalPrinterColumns;
  return {
    resource: { group, version: version.name, kind, plural, scope, subresources },
    custom: true,
    // The server fills these in, and an export of a CRD must equal the CRD.
    singular: names.singular || kind.toLowerCase(),
    listKind: names.listKind || `${kind}List`,
    ...(shortNames?.length && { shortNames }),
    ...(categories?.length && { categories }),
    ...(version.storage && { storage: true }),
    ...(version.deprecated && { deprecationWarning }),
    ...(scale && { scale }),
    ...(fields?.length && { selectableFields: fields }),
    ...(printerColumns?.length && { printerColumns }),
    schema: version.schema.openAPIV3Schema,
  };
}
