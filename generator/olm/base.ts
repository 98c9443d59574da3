import { existsSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import semver from "semver";
import { globSync } from "tinyglobby";
import * as v from "valibot";
import { describeField } from "../../runtime/manifests/crd.js";
import { InputError, type Path, parseManifests } from "../../runtime/manifests/index.js";
import { qualifiedName } from "../../runtime/meta/names.js";
import { layout } from "../scaffold/layout.js";
import { render } from "../scaffold/templates.js";
import { displayPath } from "../sources/inputs.js";
import { INSTALL_MODES, olmLayout } from "./model.js";

const ICON_TYPES: Record<string, string> = {
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
};

/** A field that OLM does not know is dropped without a word, so a misspelt one is refused here. */
function object<T extends v.ObjectEntries>(
  entries: T,
): v.StrictObjectSchema<T, v.ErrorMessage<v.StrictObjectIssue>> {
  const known = Object.keys(entries).filter((key) => entries[key] !== derived);
  return v.strictObject(entries, ({ expected }) => {
    if (expected === "never") return `is not a field here; they are ${known.join(", ")}`;
    return expected === "Object" ? "must be an object" : "is missing";
  });
}

const list = <T extends v.GenericSchema>(
  item: T,
): v.ExactOptionalSchema<v.ArraySchema<T, string>, undefined> =>
  v.exactOptional(v.array(item, "must be a list"));

const derived = v.exactOptional(v.never("is derived by `kubeloom bundle`; remove it"));
const anyText = v.string("must be text; put it in quotes");
const text = v.pipe(anyText, v.nonEmpty("must not be empty"));
const maybeText = v.exactOptional(anyText);
const key = v.pipe(
  v.string(),
  v.check((name) => qualifiedName(name.toLowerCase()).length === 0, "is not a valid key"),
);
const texts = v.exactOptional(v.record(key, anyText, "must map names to text"));
const asGiven = v.exactOptional(v.record(v.string(), v.unknown(), "must be an object"));
const named = { displayName: maybeText, description: maybeText };
const kind = { name: text, version: text, kind: text };
const descriptors = list(
  object({
    path: text,
    ...named,
    "x-descriptors": list(text),
    value: v.exactOptional(v.unknown()),
  }),
);
const described = {
  ...kind,
  ...named,
  resources: list(object({ ...kind, name: v.exactOptional(anyText, "") })),
  specDescriptors: descriptors,
  statusDescriptors: descriptors,
  actionDescriptors: descriptors,
};
const isVersion = (given: string): boolean => semver.valid(given) === given;

const ownAnnotations = v.exactOptional(
  v.pipe(
    v.record(key, anyText, "must map names to text"),
    v.check(
      (all) => !("alm-examples" in all),
      `cannot have alm-examples, which come from ${layout.samples}`,
    ),
    v.check(
      (all) => !("containerImage" in all),
      "cannot have containerImage, which comes from --image",
    ),
  ),
);

const baseSchema = object({
  apiVersion: maybeText,
  kind: maybeText,
  metadata: v.nullish(object({ name: derived, annotations: ownAnnotations, labels: texts }), {}),
  spec: object({
    displayName: text,
    description: maybeText,
    keywords: list(text),
    maturity: maybeText,
    minKubeVersion: v.exactOptional(v.pipe(text, v.check(isVersion, "must be like 1.30.0"))),
    provider: v.exactOptional(object({ name: text, url: maybeText })),
    maintainers: list(object({ name: text, email: v.pipe(text, v.rfcEmail("is no address")) })),
    links: list(object({ name: text, url: v.pipe(text, v.url("is no URL")) })),
    icon: list(
      object({
        base64data: text,
        mediatype: v.picklist(Object.values(ICON_TYPES), "must be SVG's, PNG's, JPEG's or GIF's"),
      }),
    ),
    installModes: list(
      object({
        type: v.picklist(INSTALL_MODES, `must be one of ${INSTALL_MODES.join(", ")}`),
        supported: v.boolean("must be true or false"),
      }),
    ),
    skips: list(text),
    relatedImages: list(object({ name: text, image: text })),
    nativeAPIs: list(object({ group: anyText, version: text, kind: text })),
    customresourcedefinitions: v.exactOptional(
      object({
        owned: list(object({ ...described, kind: maybeText })),
        required: list(object(described)),
      }),
    ),
    apiservicedefinitions: v.exactOptional(
      object({
        owned: list(object({ ...described, name: maybeText, group: text })),
        required: list(object({ ...described, group: text })),
      }),
    ),
    labels: texts,
    annotations: texts,
    selector: asGiven,
    cleanup: asGiven,
    version: derived,
    replaces: derived,
    install: derived,
    webhookdefinitions: derived,
  }),
});

const oneLine = v.pipe(anyText, v.regex(/^.*$/, "must be one line, to be an image's label"));
const annotationsSchema = object({
  annotations: v.nullish(v.record(key, oneLine, "must map names to text"), {}),
});

const DEPENDENCY_TYPES = ["olm.package", "olm.gvk", "olm.label", "olm.constraint"];
const dependency = object({
  type: v.picklist(DEPENDENCY_TYPES, `must be one of ${DEPENDENCY_TYPES.join(", ")}`),
  value: asGiven.wrapped,
});
const metadataSchemas: Record<string, v.GenericSchema<unknown, object>> = {
  "dependencies.yaml": object({ dependencies: list(dependency) }),
  "properties.yaml": object({ properties: list(object({ type: text, value: v.unknown() })) }),
};

/** The author's files that go into the bundle's `metadata/`. */
export const METADATA_FILES: readonly string[] = Object.keys(metadataSchemas);

/** The part of a ClusterServiceVersion that its author writes. */
export type Base = v.InferOutput<typeof baseSchema>;

/** The text of one of the author's files, as a project starts with it. */
export function starterOf(file: string, operator: string): string {
  return render(file.replace(olmLayout.own, "olm"), { "my-operator": operator });
}

function read<T>(
  root: string,
  file: string,
  operator: string,
  schema: v.GenericSchema<unknown, T>,
): T {
  const path = join(root, file);
  const content = existsSync(path) ? readFileSync(path) : starterOf(file, operator);
  const [manifest, second] = parseManifests(content, displayPath(path));
  if (!manifest || second) throw new InputError(`${displayPath(path)} must hold one document`);
  const result = v.safeParse(schema, manifest.object, { abortPipeEarly: true });
  if (result.success) return result.output;
  const faults = result.issues.map(({ path: steps = [], message }) =>
    describeField(manifest, steps.map((step) => step.key) as Path, message),
  );
  throw new InputError(faults.join("\n"));
}

function iconIn(path: string): { base64data: string; mediatype: string } {
  const mediatype = ICON_TYPES[extname(path).toLowerCase()];
  if (!mediatype)
    throw new InputError(
      `${displayPath(path)} must be an SVG, a PNG, a JPEG or a GIF to be the icon`,
    );
  const base64data = readFileSync(path, "base64");
  if (!base64data) throw new InputError(`${displayPath(path)} is empty`);
  return { base64data, mediatype };
}

/** The author's part of the ClusterServiceVersion, with the icon that lies beside it. */
export function readBase(root: string, operator: string): Base {
  const base = read(root, olmLayout.base, operator, baseSchema);
  const files = globSync("icon.*", {
    cwd: join(root, olmLayout.own),
    ignore: ["*.{yaml,yml,json}", "*~"],
    absolute: true,
  }).map(iconIn);
  const icon = [...(base.spec.icon ?? []), ...files];
  if (icon.length > 1)
    throw new InputError(`${olmLayout.own} gives ${icon.length} icons; a bundle has one`);
  return icon.length > 0 ? { ...base, spec: { ...base.spec, icon } } : base;
}

/** The author's annotations of the bundle, its channels among them. */
export function readAnnotations(root: string, operator: string): Record<string, string> {
  return read(root, olmLayout.annotations, operator, annotationsSchema).annotations;
}

/** Those of `METADATA_FILES` that the author has written, by name. */
export function readMetadata(root: string, operator: string): Map<string, object> {
  return new Map(
    Object.entries(metadataSchemas).flatMap(([name, schema]) => {
      const file = join(olmLayout.own, name);
      return existsSync(join(root, file)) ? [[name, read(root, file, operator, schema)]] : [];
    }),
  );
}
