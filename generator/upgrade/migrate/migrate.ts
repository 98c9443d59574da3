import { createHash } from "node:crypto";
import type { Connection } from "../../../runtime/client/connection.js";
import { retryOnConflict } from "../../../runtime/client/retry-on-conflict.js";
import { type Crd, InputError } from "../../../runtime/manifests/index.js";
import { keyOf } from "../../../runtime/meta/keys.js";
import { isApiError } from "../../../runtime/transport/api-error.js";
import { inParallel } from "../../../runtime/util/parallel.js";
import { sleep } from "../../../runtime/util/signals.js";
import { printable } from "../printable.js";
import { crdClient, findDefinition, type LiveDefinition, PAGE_SIZE } from "../cluster.js";
import { compareSchemas } from "../diff/schemas.js";
import { Rewriter } from "./rewriter.js";

/** How far a migration has got. */
export interface Tally {
  /** The storage version. */
  readonly version: string;
  rewritten: number;
  /** Gone by the time that their turn came. */
  deleted: number;
  refused: number;
}

/** Options of `migrate`. */
export interface MigrateOptions {
  /** Rewrites an object even if it then lacks something that it had at its old version. */
  readonly allowLoss?: boolean | undefined;
  /** Called at the start of each pass, and after each page. */
  readonly onProgress?: ((tally: Readonly<Tally>) => void) | undefined;
  /** How long the cluster's other apiservers, and writes under way, get to take up the storage version. */
  readonly settleMs?: number | undefined;
}

const WRITERS = 8;
const MOST_PASSES = 3;
const MOST_SHOWN = 20;
/** After so many failures in a row, the rest would fail too, each perhaps after a webhook's timeout. */
const MOST_OUTAGES = 16;
const DISCOVERY = { tries: 120, everyMs: 250 };

const storageOf = ({ spec }: Crd): string | undefined =>
  spec.versions.find(({ storage }) => storage)?.name;

/**
 * Rewrites every object of a CRD at its storage version, and only then makes that its only stored
 * version. It keeps no state, so it can be stopped at any point and run again.
 */
export async function migrate(
  connection: Connection,
  name: string,
  options: MigrateOptions = {},
): Promise<Tally> {
  const read = async (): Promise<LiveDefinition> => {
    const definition = await findDefinition(connection, name);
    if (definition?.crd.spec.versions.some(({ served }) => served)) return definition;
    throw new InputError(
      definition
        ? `${name} serves no version, so its objects cannot be read`
        : `the cluster has no CRD ${name}; give its whole name, as \`kubectl get crds\` shows it`,
    );
  };
  let definition = await read();
  const version = storageOf(definition.crd)!;

  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const { uid, generation } = definition.metadata;
    // Any change of its spec counts: the storage version may have gone away and come back.
    const isSame = (now: LiveDefinition["metadata"]): boolean =>
      now.uid === uid && now.generation === generation;
    if (!options.allowLoss) requireCheckable(definition);
    const tally: Tally = { version, rewritten: 0, deleted: 0, refused: 0 };
    options.onProgress?.(tally);
    if (definition.storedVersions.some((each) => each !== version)) {
      await untilStoring(connection, definition.crd, version);
      await sleep(options.settleMs ?? 5000);
    }

    const crds = crdClient(connection);
    const rewriter = new Rewriter(connection, definition, options.allowLoss === true);
    const refusals = await rewriteAll(rewriter, tally, async () => {
      options.onProgress?.(tally);
      return isSame((await crds.getMetadata(name)).metadata);
    });
    const isDone = await retryOnConflict(async () => {
      definition = await read();
      if (!isSame(definition.metadata)) return false;
      if (refusals.length > 0) throw incomplete(name, tally, refusals);
      const { resourceVersion } = definition.metadata;
      const status = { storedVersions: [version] };
      await crds.patchStatus(name, { metadata: { resourceVersion }, status });
      return true;
    });
    if (isDone) return tally;
    if (storageOf(definition.crd) !== version) {
      throw new InputError(
        `the storage version of ${name} changed from ${version} to ${storageOf(definition.crd)} meanwhile; ${UNTOUCHED}`,
      );
    }
  }
  throw new InputError(`${name} keeps changing; ${UNTOUCHED}`);
}

const CANNOT_LIST = "the server cannot list the objects; `kubectl get` says why";
const UNTOUCHED = "storedVersions is unchanged, and you can run this again";

/** What an object would lose shows only at the version that it is stored at. */
function requireCheckable({ crd: { metadata, spec }, storedVersions }: LiveDefinition): void {
  const stored = spec.versions.find(({ storage }) => storage)!;
  // If the storage version is not served, objects get there through another.
  const onTheWay = spec.versions.filter((it) => it === stored || (it.served && !stored.served));
  for (const { name, served, schema } of spec.versions) {
    if (served || !storedVersions.includes(name)) continue;
    const mayLose =
      spec.conversion?.strategy === "Webhook" ||
      onTheWay
        .flatMap((to) => compareSchemas(schema.openAPIV3Schema, to.schema.openAPIV3Schema))
        .some(({ effect }) => effect === "altered");
    if (!mayLose) continue;
    throw new InputError(
      `${metadata.name} does not serve ${name}, so objects stored at it could lose a field unseen; serve it while you migrate, or give --allow-loss`,
    );
  }
}

/** Rewrites page by page, for as long as `goesOn` says so. Returns the first few failures. */
async function rewriteAll(
  rewriter: Rewriter,
  tally: Tally,
  goesOn: () => Promise<boolean>,
): Promise<string[]> {
  const refusals: string[] = [];
  let outages = 0;
  try {
    for await (const page of inPages(rewriter.objects())) {
      await inParallel(page, WRITERS, async (object) => {
        if (outages >= MOST_OUTAGES) return;
        const outcome = await rewriter.rewrite(object);
        if (typeof outcome === "string") tally[outcome]++;
        else if (tally.refused++ < MOST_SHOWN) refusals.push(`${keyOf(object)}: ${outcome.reason}`);
        if (outages < MOST_OUTAGES)
          outages = typeof outcome !== "string" && outcome.isOutage ? outages + 1 : 0;
      });
      if (outages >= MOST_OUTAGES)
        return [...refusals, `stopped after ${MOST_OUTAGES} failures in a row`];
      if (!(await goesOn())) break;
    }
  } catch (error) {
    if (!isApiError(error)) throw error;
    // A failing converter may quote an object.
    const why = error.reason === "InternalError" ? CANNOT_LIST : error.message;
    refusals.push(`stopped: ${why}`);
  }
  return refusals;
}

async function* inPages<T>(items: AsyncIterable<T>): AsyncIterable<T[]> {
  let page: T[] = [];
  for await (const item of items) {
    if (page.push(item) < PAGE_SIZE) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}

function incomplete(name: string, { rewritten, refused }: Tally, refusals: string[]): InputError {
  const lines = [
    `${name} is not migrated (${rewritten} rewritten, ${refused} refused); ${UNTOUCHED}`,
    ...refusals.map((refusal) => `  ${refusal}`),
  ];
  return new InputError(printable(lines));
}

/** A server takes up a changed CRD a moment after it is saved. Discovery shows a hash of what it stores. */
async function untilStoring(connection: Connection, { spec }: Crd, version: string): Promise<void> {
  const { group, names, versions } = spec;
  const digest = createHash("sha256").update(`${group}/${version}/${names.kind}`).digest();
  const expected = digest.toString("base64", 0, 8);
  const path = `/apis/${group}/${versions.find(({ served }) => served)!.name}`;
  for (let tries = 0; tries < DISCOVERY.tries; tries++) {
    const { resources = [] } = await connection
      .request<{ resources?: { name: string; storageVersionHash?: string }[] }>({ path })
      .catch((error: unknown) => {
        if (isApiError(error, "NotFound")) return { resources: [] };
        throw error;
      });
    const resource = resources.find(({ name }) => name === names.plural);
    if (resource && (resource.storageVersionHash ?? expected) === expected) return;
    await sleep(DISCOVERY.everyMs);
  }
  throw new InputError(`the server does not store ${names.plural} at ${version}; ${UNTOUCHED}`);
}
