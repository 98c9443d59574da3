import type { Crd, CrdVersion } from "../../../runtime/manifests/index.js";
import { byVersionPriority } from "../../../runtime/meta/versions.js";
import { valueAt, withValueAt } from "../../../runtime/schema/json.js";
import { deepEqual, type Fields } from "../../../runtime/util/json.js";
import type { Definition } from "../definition.js";
import { type Effect, type Finding, remedies } from "./finding.js";
import { compareSchemas } from "./schemas.js";
import { describe, missing, show } from "./values.js";
import { compareVersions } from "./versions.js";

const usesWebhook = ({ spec }: Crd): boolean => spec.conversion?.strategy === "Webhook";
const versionOf = ({ spec }: Crd, name: string): CrdVersion | undefined =>
  spec.versions.find((each) => each.name === name);

/** Every change from one CRD to its successor that could break stored objects or clients. */
export function compareCrds(old: Definition, next: Definition): Finding[] {
  const shared = old.crd.spec.versions.flatMap((version) => {
    const successor = versionOf(next.crd, version.name);
    const isUsed = version.served || mayBeStored(old, version);
    return successor && isUsed ? compareVersions(version, successor) : [];
  });
  const unknown = [...new Set([...old.unknown.keys(), ...next.unknown.keys()])]
    .filter((path) => !deepEqual(old.unknown.get(path), next.unknown.get(path)))
    .map((path): Finding => {
      const change = "this setting changes, and is not one that kubeloom knows";
      return { effect: "altered", path, change, remedy: remedies.unknown };
    });
  return [
    ...compareNames(old.crd, next.crd),
    ...compareLifecycle(old, next.crd),
    ...shared,
    ...compareAcrossVersions(old, next.crd),
    ...unknown,
  ];
}

/** Only a cluster knows which versions its objects are stored at. */
function mayBeStored({ storedVersions }: Definition, { name, storage }: CrdVersion): boolean {
  return storage || (storedVersions?.includes(name) ?? true);
}

function compareNames({ spec: old }: Crd, { spec: next }: Crd): Finding[] {
  const identityOf = ({ scope, names: { kind, singular, listKind } }: Crd["spec"]): Fields => ({
    scope,
    "names.kind": kind,
    "names.singular": singular || kind.toLowerCase(),
    "names.listKind": listKind || `${kind}List`,
  });
  const [was, is] = [identityOf(old), identityOf(next)];
  const changed = Object.keys(was)
    .filter((key) => was[key] !== is[key])
    .map((key) => ({
      path: `spec.${key}`,
      change: describe("it", was[key], is[key]),
      remedy: "keep it, or define a new kind and copy the objects",
    }));
  const removed = (["shortNames", "categories"] as const).flatMap((key) =>
    missing(old.names[key], next.names[key]).map((name) => ({
      path: `spec.names.${key}`,
      change: `${show(name)} is removed, so \`kubectl get ${name}\` no longer finds these objects`,
      remedy: "keep it",
    })),
  );
  return [...changed, ...removed].map((each) => ({ ...each, effect: "clients" }));
}

/** Compares which versions there are, which are served and stored, and what converts them. */
function compareLifecycle(old: Definition, next: Crd): Finding[] {
  const findings: Finding[] = [];
  const report = (effect: Effect, path: string, change: string, remedy: string): void =>
    void findings.push({ effect, path, change, remedy });
  const migrate = `\`kubeloom migrate ${next.metadata.name}\``;

  for (const version of old.crd.spec.versions) {
    const { name, served, storage } = version;
    const path = `spec.versions[${name}]`;
    const successor = versionOf(next, name);
    if (!successor && (storage || old.storedVersions?.includes(name))) {
      const remedy = `first ${storage ? "release another storage version, and " : ""}run ${migrate}`;
      report("refused", path, "the version is removed while objects are stored at it", remedy);
    } else if (served && !successor?.served) {
      const remedy = "deprecate it, and go on only when no client or manifest uses it";
      report(
        "clients",
        path,
        `the version is ${successor ? "no longer served" : "removed"}`,
        remedy,
      );
    } else if (!successor && !old.storedVersions) {
      const change = "the version is removed, and a cluster may still store objects at it";
      report("warning", path, change, `run ${migrate} in each cluster first`);
    }
  }

  const [stored, ...rivals] = next.spec.versions.filter(({ storage }) => storage);
  if (!stored || rivals.length > 0) {
    const change = `${stored ? "several versions are" : "no version is"} marked for storage`;
    report("refused", "spec.versions", change, "mark exactly one");
  } else if (!versionOf(old.crd, stored.name)?.storage) {
    const remedy = `run ${migrate} after the upgrade, and before you remove the old version`;
    report("warning", `spec.versions[${stored.name}]`, "it becomes the storage version", remedy);
  }

  const [was, is] = [old.crd, next].map(webhookOf);
  if (usesWebhook(next)) {
    const remedy = "test it with checkRoundTrips, and have it serving before objects need it";
    const change = `the webhook ${usesWebhook(old.crd) ? "changes" : "is added"}, and is not checked here`;
    if (!deepEqual(was, is)) report("warning", "spec.conversion", change, remedy);
    for (const { name } of next.spec.versions) {
      if (!usesWebhook(old.crd) || versionOf(old.crd, name)) continue;
      report(
        "warning",
        `spec.versions[${name}]`,
        "the webhook must convert this new version",
        remedy,
      );
    }
  } else if (usesWebhook(old.crd) && versionsInUse(old, next).length > 1) {
    const remedy = "keep it until one version is left; if a patch adds it, give the patch too";
    report("altered", "spec.conversion", "the webhook is removed", remedy);
  }
  return findings;
}

/** A CRD's conversion webhook, without what a cluster fills in. */
function webhookOf({ spec }: Crd): unknown {
  const webhook = withValueAt(spec.conversion?.webhook, ["clientConfig", "caBundle"], undefined);
  const port = ["clientConfig", "service", "port"];
  return valueAt(webhook, port) === 443 ? withValueAt(webhook, port, undefined) : webhook;
}

function versionsInUse(old: Definition, crd: Crd): CrdVersion[] {
  return crd.spec.versions.filter(({ name, served, storage }) => {
    const earlier = versionOf(old.crd, name);
    return served || storage || (earlier && mayBeStored(old, earlier));
  });
}

/** With no webhook, every version holds the same JSON. Differences that were released before are not repeated. */
function compareAcrossVersions(old: Definition, next: Crd): Finding[] {
  function differences(crd: Crd): Map<string, Finding> {
    const found = new Map<string, Finding>();
    const versions = usesWebhook(crd) ? [] : versionsInUse(old, crd);
    for (const from of versions) {
      for (const to of versions) {
        if (from === to || !(to.served || to.storage)) continue;
        const [existed, isNew] = [versionOf(old.crd, from.name), !versionOf(old.crd, to.name)];
        const isForward = existed ? isNew || byVersionPriority(to.name, from.name) < 0 : false;
        for (const each of compareSchemas(from.schema.openAPIV3Schema, to.schema.openAPIV3Schema)) {
          const alters = each.effect === "altered";
          if (each.effect === "warning" || !(alters || isForward)) continue;
          const key = [from.name, to.name, each.path, each.change].join("\n");
          found.set(key, {
            ...each,
            effect: to.storage || isForward ? each.effect : "warning",
            change: `${each.change}, and no webhook converts`,
            remedy: "give both versions the same schema, or add a conversion webhook",
            versions: [from.name, to.name],
          });
        }
      }
    }
    return found;
  }
  const released = differences(old.crd);
  return [...differences(next)].flatMap(([key, finding]) => {
    // A difference that only showed in reads becomes a loss when its version becomes the stored one.
    const to = finding.versions![1];
    const isStoredNow = versionOf(next, to)?.storage && !versionOf(old.crd, to)?.storage;
    return released.has(key) && !(isStoredNow && finding.effect === "altered") ? [] : finding;
  });
}
