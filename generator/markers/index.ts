import { type Crd, InputError } from "../../runtime/manifests/index.js";
import { dumpYaml } from "../exact-values.js";
import { crdOf } from "./crd.js";
import { formatPlace, refuse } from "./errors.js";
import { type KindVersion, readKind } from "./kind.js";
import { checkComments, declaresKind, isTypeDeclaration, notesOf, statementsOf } from "./notes.js";
import { loadProgram } from "./program.js";
import { TypeReader } from "./reader.js";

/** A CRD that was made from marked types. */
export interface GeneratedCrd {
  /** Such as `stable.example.com_crontabs.yaml`. */
  fileName: string;
  yaml: string;
  /** The absolute paths of the files that declare its versions. */
  sources: string[];
}

/** The CRDs of the kinds that a folder's TypeScript files mark, in order. Throws `InputError`. */
export async function crdsFromTypes(folder: string): Promise<GeneratedCrd[]> {
  const program = await loadProgram(folder);
  program.files.forEach(checkComments);

  const reader = new TypeReader(program);
  const kinds = new Map<string, KindVersion[]>();
  for (const declaration of program.files.flatMap(statementsOf).filter(isTypeDeclaration)) {
    if (!notesOf(declaration).markers.some(declaresKind)) continue;
    const version = readKind(declaration, reader);
    const key = `${version.group}/${version.kind}`;
    kinds.set(key, [...(kinds.get(key) ?? []), version]);
  }
  if (kinds.size === 0) {
    throw new InputError(
      `${folder}: no type is marked as a kind; write /** @group example.com @version v1 */ above an interface`,
    );
  }

  const owners = new Map<string, KindVersion>();
  const crds = [...kinds.values()].map((versions) => {
    const crd = crdOf(versions);
    claimNames(crd, versions[0]!, owners);
    return {
      fileName: `${crd.spec.group}_${crd.spec.names.plural}.yaml`,
      yaml: dumpYaml(crd),
      sources: [...new Set(versions.map(({ place }) => place.file))],
    };
  });
  return crds.sort((a, b) => (a.fileName < b.fileName ? -1 : 1));
}

/** The server stores a CRD whose name another of its group has, but never serves it. */
function claimNames({ spec }: Crd, kind: KindVersion, owners: Map<string, KindVersion>): void {
  const { plural, singular, shortNames = [], listKind } = spec.names;
  for (const name of [plural, singular, ...shortNames, spec.names.kind, listKind]) {
    const owner = owners.get(`${spec.group}/${name}`) ?? kind;
    if (owner !== kind) {
      refuse(
        kind.place,
        `${kind.kind} and ${owner.kind} (${formatPlace(owner.place)}) both have the name ${name}; change one`,
      );
    }
    owners.set(`${spec.group}/${name}`, kind);
  }
}
