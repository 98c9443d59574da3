import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import type { ObservedWrite } from "../../client/observer.js";
import { ResourceClient } from "../../client/resource-client.js";
import { backoffMs } from "../../util/backoff.js";
import { joinKey } from "../../meta/keys.js";
import type { List } from "../../meta/object.js";
import { formatFieldSelector, matchesSelector } from "../../meta/selectors.js";
import { LinkedAbort, sleep } from "../../util/signals.js";
import type { Status } from "../../meta/status.js";
import { isNewerVersion } from "../../meta/versions.js";
import type { Stored } from "../../meta/views.js";

/** How one informer will look once it has seen one write. */
export interface Expectation {
  readonly namespace: string | undefined;
  readonly name: string;
  /** False where the write's answer does not tell whether an event will come. */
  readonly certain: boolean;
  isMet(): boolean;
}

/** What a write can be answered with. */
type Answer = Partial<Stored> & Pick<Status, "details">;

/** When to ask the server about an event that is overdue. */
const ASK_AFTER = { initialMs: 1000, maxMs: 30_000 };

/** What an informer that watches the write's resource and namespace must come to show. */
export function expectationsOf(informer: SharedInformer, write: ObservedWrite): Expectation[] {
  const objects =
    write.verb === "deletecollection"
      ? ((write.result as Partial<List<Stored>> | undefined)?.items ?? [])
      : [write.result];
  return (objects as Answer[]).flatMap((answer = {}) => {
    const name = write.name ?? answer.metadata?.name;
    return name === undefined ? [] : [expectationOf(informer, write, name, answer)];
  });
}

function expectationOf(
  informer: SharedInformer,
  { verb, namespace, resource }: ObservedWrite,
  name: string,
  answer: Answer,
): Expectation {
  const expect = (certain: boolean, isMet: () => boolean): Expectation => ({
    namespace,
    name,
    certain,
    isMet: () => informer.hasSynced && isMet(),
  });
  const kept = (): Stored | undefined => informer.lister.getByKey(joinKey(namespace, name));
  const { resourceVersion, labels, deletionTimestamp, deletionGracePeriodSeconds, finalizers } =
    answer.metadata ?? {};
  const deleted = verb === "delete" || verb === "deletecollection";

  // A collection delete lists its objects as they were before, so it cannot say which of them linger.
  const lingers = deletionTimestamp && (finalizers?.length || deletionGracePeriodSeconds !== 0);
  if ((deleted || deletionTimestamp) && !lingers) {
    const uid = answer.metadata?.uid ?? answer.details?.uid;
    if (uid === undefined) return expect(false, () => false);
    return expect(verb !== "deletecollection", () => kept()?.metadata.uid !== uid);
  }
  if (!resourceVersion) return expect(false, () => false);

  const reached = (): boolean => hasReached(informer, namespace, resourceVersion);
  const { labelSelector, fieldSelector } = informer.scope;
  // A Scale, for one, has its parent's version and none of its labels.
  if (answer.kind !== resource.kind && !deleted) return expect(false, reached);
  if (labelSelector && !matchesSelector(labelSelector, labels))
    return expect(true, () => reached() || !kept());
  return expect(!fieldSelector, reached);
}

function hasReached(
  informer: SharedInformer,
  namespace: string | undefined,
  version: string,
): boolean {
  return !isNewerVersion(version, informer.resourceVersionIn(namespace) ?? "0");
}

/** Resolves once an expectation is met, or the informer agrees with what the server said later. */
export async function fulfilment(
  connection: Connection,
  informer: SharedInformer,
  expectation: Expectation,
  signal: AbortSignal,
): Promise<void> {
  let agrees = (): boolean => false;
  const over = new LinkedAbort(signal);
  const keepAsking = async (): Promise<void> => {
    for (let asked = 0; ; asked++) {
      if (expectation.certain || asked > 0) await sleep(backoffMs(ASK_AFTER, asked), over.signal);
      // The informer reports its own trouble with the server, which is the same trouble.
      agrees = await ask(connection, informer, expectation, over.signal).catch(() => agrees);
      if (agrees()) return;
    }
  };
  try {
    const isMet = (): boolean => expectation.isMet() || agrees();
    await Promise.race([informer.until(isMet, over.signal), keepAsking()]);
  } finally {
    // Any reason spares the stack trace of the default one.
    over.abort("over");
    over.unlink();
  }
}

/** Lists the one object through the informer's own selectors, which needs no further permission. */
async function ask(
  connection: Connection,
  informer: SharedInformer,
  { namespace, name }: Expectation,
  signal: AbortSignal,
): Promise<() => boolean> {
  const { labelSelector, fieldSelector } = informer.scope;
  const byName = formatFieldSelector({ "metadata.name": name });
  const client = new ResourceClient(connection, informer.resource, namespace);
  const { items, metadata } = await client.listMetadata({
    labelSelector,
    fieldSelector: fieldSelector ? `${fieldSelector},${byName}` : byName,
    signal,
  });
  const version = (items[0]?.metadata ?? metadata).resourceVersion ?? "0";
  return () =>
    informer.hasSynced &&
    (hasReached(informer, namespace, version) ||
      (items.length === 0 && !informer.lister.getByKey(joinKey(namespace, name))));
}
