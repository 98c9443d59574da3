import { dnsLabel, dnsSubdomain, qualifiedName } from "../../../../../meta/names.js";
import {
  alwaysNamed,
  annotations,
  between,
  each,
  fields,
  forbidden,
  labels,
  named,
  required,
  unique,
  when,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../../schema/rules/rules.js";
import { containersIn, descendingPath, MAX_INT32 } from "./common.js";
import { ipAddress } from "../addresses.js";
import { containerRules, containersAgree } from "./containers.js";
import { environmentRules } from "./environment.js";
import { overhead, podResources, resourceRules } from "./resources.js";
import { schedulingRules, spreadsOnce } from "./scheduling.js";
import { hostAllows, securityRules } from "./security.js";
import { podSpecUpdate } from "./updates.js";
import { volumeRules } from "./volumes.js";

const searchDomain: Check = (domain) =>
  domain.text !== "." &&
  alwaysNamed((name) =>
    dnsSubdomain(name.replace(/\.$/, "").replace(/(?<=^|\.)_|(?<=[^.])_(?=[^.])/g, "a")),
  )(domain);

const dnsConfig: Check = (config) => {
  const [servers, searches] = [config.at("nameservers"), config.at("searches")];
  if (config.parent.at("dnsPolicy").text === "None" && !servers.isSet) {
    if (!config.isSet) return config.required("must provide `dnsConfig` when `dnsPolicy` is None");
    return servers.required("must provide at least one DNS nameserver when `dnsPolicy` is None");
  }
  if (servers.items.length > 3) servers.invalid("must not have more than 3 nameservers");
  if (searches.items.length > 32) searches.invalid("must not have more than 32 search paths");
  if (searches.items.map(({ text }) => text).join(" ").length > 2048)
    searches.invalid(
      "must not have more than 2048 characters (including spaces) in the search list",
    );
  each(ipAddress)(servers);
  each(searchDomain)(searches);
  each((option) => !option.at("name").isSet && option.required("must not be empty"))(
    config.at("options"),
  );
};

/** On the host's network, a container's port is the host's. Only a template may leave that unsaid. */
const hostPorts: Check = (spec) => {
  if (!spec.at("hostNetwork").value) return;
  for (const port of spec
    .at("containers")
    .items.flatMap((container) => container.at("ports").items)) {
    const host = port.at("hostPort");
    if (host.number === 0 || host.number === port.at("containerPort").number) continue;
    host.invalid("must match `containerPort` when `hostNetwork` is true");
  }
};

/** The prefix of the annotations that name a container's AppArmor profile. */
export const APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/";

/** The annotations that mean something on a pod. */
function podAnnotations(map: Field, spec: Field): void {
  for (const key of map.keys) {
    const entry = map.key(key);
    const { text } = entry;
    if (key === "kubernetes.io/config.mirror" && !spec.at("nodeName").isSet)
      entry.invalid("must set spec.nodeName if mirror pod annotation is set");
    if (
      key === "controller.kubernetes.io/pod-deletion-cost" &&
      !(/^(0|-\d+|[1-9]\d*)$/.test(text) && Number(text) === (Number(text) | 0))
    )
      entry.invalid("must be a 32bit integer");
    if (
      /^(seccomp\.security\.alpha\.kubernetes\.io\/pod$|container\.seccomp\.security\.alpha\.kubernetes\.io\/)/.test(
        key,
      )
    ) {
      if (text.startsWith("localhost/"))
        descendingPath(map.at(key).holding(text.slice("localhost/".length)));
      else if (!/^((runtime|docker)\/default|unconfined)$/.test(text))
        map.at(key).invalid("must be a valid seccomp profile");
    }
    if (!key.startsWith(APP_ARMOR)) continue;
    const name = key.slice(APP_ARMOR.length);
    if (!containersIn(spec).some((container) => container.at("name").text === name))
      entry.invalid("container not found", name);
    if (!/^(|runtime\/default|unconfined|localhost\/.*)$/.test(text))
      entry.invalid(`invalid AppArmor profile name: ${JSON.stringify(text)}`);
  }
}

const ownRules = rulesOf("core.v1", {
  PodSpec: {
    activeDeadlineSeconds: between(1, MAX_INT32),
    containers: required,
    dnsConfig,
    hostAliases: each(fields({ ip: ipAddress, hostnames: each(alwaysNamed(dnsSubdomain)) })),
    hostname: named(dnsLabel),
    nodeName: named(dnsSubdomain),
    nodeSelector: labels,
    overhead,
    priorityClassName: named(dnsSubdomain),
    readinessGates: each(fields({ conditionType: alwaysNamed(qualifiedName) })),
    resourceClaims: unique("name"),
    resources: podResources,
    runtimeClassName: (name) => name.value !== undefined && alwaysNamed(dnsSubdomain)(name),
    schedulingGates(gates) {
      const names = gates.holding(gates.items.map((gate) => gate.at("name").text));
      each(alwaysNamed(qualifiedName))(names);
      unique()(names);
    },
    serviceAccountName: named(dnsSubdomain),
    subdomain: named(dnsLabel),
    topologySpreadConstraints: spreadsOnce,
    volumes: unique("name"),
    $: [containersAgree, hostPorts, ...hostAllows],
  },
  PodTemplateSpec: {
    $(template) {
      // The server leaves `metadata` out of these paths.
      const metadata = template.holding(template.at("metadata").value);
      fields({ labels, annotations })(metadata);
      podAnnotations(metadata.at("annotations"), template.at("spec"));
      forbidden("ephemeral containers not allowed in pod template")(
        template.at("spec", "ephemeralContainers"),
      );
    },
  },
  Pod: {
    spec: [
      podSpecUpdate,
      (spec) => {
        for (const image of containersIn(spec).map((container) => container.at("image")))
          if (image.text !== image.text.trim())
            image.invalid("must not have leading or trailing whitespace");
      },
      when(
        (spec) => !spec.isUpdate,
        fields({
          ephemeralContainers: forbidden("cannot be set on create"),
          nodeName: when(
            ({ parent }) => parent.at("schedulingGates").isSet,
            forbidden("cannot be set until all schedulingGates have been cleared"),
          ),
        }),
      ),
    ],
    $: (pod) => podAnnotations(pod.at("metadata", "annotations"), pod.at("spec")),
  },
});

/** The rules of pods and their templates. */
export const podRules = [
  ownRules,
  containerRules,
  environmentRules,
  resourceRules,
  schedulingRules,
  securityRules,
  volumeRules,
].flat();
