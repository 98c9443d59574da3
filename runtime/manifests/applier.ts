import type { Connection } from "../client/connection.js";
import type { DiscoveryResult } from "../client/discovery-documents.js";
import type { ApplyOptions } from "../client/options.js";
import type { UnknownObject } from "../meta/object.js";
import { isApiError } from "../transport/api-error.js";
import { sleep } from "../util/signals.js";
import type { ApplySet } from "./apply-set.js";
import { clientSideEntries, conflictsOnlyWith, takeOverClientSide } from "./client-side.js";
import { changeOf } from "./diff.js";
import { LiveObjects } from "./live-objects.js";
import { CRD } from "./order.js";
import { type ManifestChange, nameOf } from "./outcome.js";
import { clientOf, type Member } from "./plan.js";
import { missingFrom, overlaid, referenceTo, underSchema } from "./predict.js";

/** Nothing reports that the server has loaded a changed CRD. It usually takes a few milliseconds. */
const SCHEMA_LAG_MS = 2000;
const RETRY_MS = 200;

/** Applies one object at a time, and remembers what the later ones depend on. */
export class Applier {
  readonly #connection: Connection;
  readonly #live: LiveObjects;
  readonly #options: ApplyOptions;
  readonly #set: ApplySet | undefined;
  /** When this run changed each CRD, by name. */
  readonly #redefined = new Map<string, number>();
  readonly #created = new Set<string>();
  #served: Promise<DiscoveryResult> | undefined;

  constructor(
    connection: Connection,
    members: readonly Member[],
    options: ApplyOptions,
    set: ApplySet | undefined,
  ) {
    this.#live = new LiveObjects(connection, members);
    this.#connection = connection;
    this.#options = options;
    this.#set = set;
  }

  async apply(member: Member): Promise<ManifestChange> {
    const wanted = this.#set?.label(member.object) ?? member.object;
    const change = await (this.#options.dryRun
      ? this.#rehearse(member, wanted)
      : this.#write(member, wanted));
    const { action, object } = change;
    if (action === "created") this.#created.add(referenceTo(object));
    if (action !== "unchanged" && member.groupKind === CRD)
      this.#redefined.set(object.metadata.name ?? "", performance.now());
    if (object.metadata.deletionTimestamp)
      this.#connection.logger.warn(
        { object: nameOf(object) },
        "An applied object is being deleted",
      );
    return change;
  }

  async #write(member: Member, wanted: UnknownObject): Promise<ManifestChange> {
    const loadedBy =
      (this.#redefined.get(member.definition?.name ?? "") ?? -Infinity) + SCHEMA_LAG_MS;
    for (;;) {
      try {
        const live = await this.#read(member);
        if (live && clientSideEntries(live, this.#options.fieldManager).length > 0)
          await takeOverClientSide(clientOf(this.#connection, member), live.metadata.name ?? "");
        return changeOf(member.resource, live, await this.#send(member, wanted));
      } catch (error) {
        if (!mayBeOldSchema(error) || performance.now() > loadedBy) throw error;
        await sleep(RETRY_MS, this.#options.signal);
      }
    }
  }

  async #rehearse(member: Member, wanted: UnknownObject): Promise<ManifestChange> {
    const { resource, definition } = member;
    const awaited = definition && this.#redefined.has(definition.name) ? definition : undefined;
    // The kind may be new, or only this version of it.
    const served = awaited ? await this.#servedAs(member) : resource;
    const live = served && (await this.#read({ ...member, resource: served }));
    // A dry run cannot take these fields over, so it overrules their owner instead.
    const inherited = live ? clientSideEntries(live, this.#options.fieldManager) : [];
    const overrule = (error: unknown): Promise<UnknownObject> =>
      conflictsOnlyWith(error, inherited)
        ? this.#send(member, wanted, { ...this.#options, force: true })
        : Promise.reject(error);
    let stored: UnknownObject | undefined;
    try {
      if (served?.version === resource.version)
        stored = await this.#send(member, wanted).catch(overrule);
    } catch (error) {
      const isExcused = this.#created.has(missingFrom(error) ?? "");
      if (!isExcused && !(awaited && mayBeOldSchema(error))) throw error;
    }
    if (stored && !awaited && inherited.length === 0) return changeOf(resource, live, stored);
    const isStrict = this.#options.fieldValidation === "Strict";
    const local = awaited && (await underSchema(awaited.version, wanted, live, isStrict));
    return {
      ...(await changeOf(resource, live, stored ?? local ?? overlaid(live, wanted))),
      predicted: true,
    };
  }

  async #servedAs({ resource }: Member): Promise<Member["resource"] | undefined> {
    this.#served ??= this.#connection.discovery.resources();
    const versions = (await this.#served).resources.filter(
      ({ group, kind }) => group === resource.group && kind === resource.kind,
    );
    return versions.find((each) => each.version === resource.version) ?? versions[0];
  }

  async #read(member: Member): Promise<UnknownObject | undefined> {
    const live = await this.#live.find(member);
    if (live && !this.#options.force && this.#set?.isAnothers(live))
      throw new Error(
        `${nameOf(live)} belongs to another ApplySet. Pass force to move it to this one`,
      );
    return live;
  }

  #send(member: Member, wanted: UnknownObject, options = this.#options): Promise<UnknownObject> {
    const client = clientOf(this.#connection, member);
    return wanted.metadata.name
      ? client.apply(wanted as never, options)
      : client.create(wanted, options);
  }
}

/** The server answers 500 to an applied field that its schema lacks. */
function mayBeOldSchema(error: unknown): boolean {
  return isApiError(error) && [400, 404, 422, 500].includes(error.code);
}
