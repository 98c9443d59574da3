import { dnsSubdomain } from "../../../../../meta/names.js";
import {
  alwaysNamed,
  each,
  forbidden,
  maxBytes,
  oneOf,
  repeats,
  requiredBecause,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../../schema/rules/rules.js";
import { containersIn, descendingPath, present, unixId } from "./common.js";

const SYSCTL = "([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
const SYSCTL_NAME = new RegExp(`^${SYSCTL}$`);

const sysctls: Check = (list) => {
  const spec = list.parent.parent;
  const names = list.items.map((each) => each.at("name"));
  for (const name of names) {
    const dotted = name.text.replaceAll("/", ".");
    if (!name.isSet) name.required();
    else if (name.text.length > 253 || !SYSCTL_NAME.test(name.text))
      name.invalid(`must have at most 253 characters and match regex ${SYSCTL}`);
    if (spec.at("hostNetwork").value && dotted.startsWith("net."))
      name.invalid("may not be specified when 'hostNetwork' is true");
    if (spec.at("hostIPC").value && /^(kernel\.(sem$|shm|msg)|fs\.mqueue\.)/.test(dotted))
      name.invalid("may not be specified when 'hostIPC' is true");
  }
  for (const name of repeats(names)) name.duplicate();
};

/** A profile names a file exactly if its type is `Localhost`. */
function localProfile(what: string, ...checks: Check[]): Check {
  return (profile) => {
    const { text: type } = profile.parent.at("type");
    if (type !== "Localhost") {
      if (
        profile.value !== undefined &&
        (what === "seccomp" || /^(RuntimeDefault|Unconfined)$/.test(type))
      )
        profile.invalid(`can only be set when ${what} type is Localhost`);
    } else if (profile.value === undefined)
      profile.required(`must be set when ${what} type is Localhost`);
    else for (const each of checks) each(profile);
  };
}

const notEmpty =
  (detail: string): Check =>
  (field) =>
    field.value === "" && field.invalid(detail);

const windowsUser: Check = (name) => {
  const [user = "", domain, ...more] = name.text.split("\\").reverse();
  if (name.value === undefined) return;
  if (!name.isSet) name.invalid("runAsUserName cannot be an empty string");
  else if (more.length > 0) name.invalid("runAsUserName cannot contain more than one backslash");
  else if ((domain ?? "").length >= 256)
    name.invalid("runAsUserName's Domain length must be under 256 characters");
  else if (!user) name.invalid("runAsUserName's User cannot be empty");
  else if (user.length > 104)
    name.invalid("runAsUserName's User length must not be longer than 104 characters");
  else if (/^[. ]+$/.test(user))
    name.invalid("runAsUserName's User cannot contain only periods or spaces");
  else if (/["/:;|=,+*?<>@[\]]/.test(user))
    name.invalid(
      "runAsUserName's User cannot contain the following characters: \"/\\:;|=,+*?<>@[]",
    );
};

/** The rules of security contexts. */
export const securityRules = rulesOf("core.v1", {
  PodSecurityContext: {
    fsGroup: unixId,
    runAsGroup: unixId,
    runAsUser: unixId,
    supplementalGroups: each(unixId),
    seLinuxChangePolicy: oneOf("Recursive"),
    sysctls,
  },
  SecurityContext: {
    runAsGroup: unixId,
    runAsUser: unixId,
    procMount(mount) {
      if (
        mount.text === "Unmasked" &&
        mount.parent.parent.parent.parent.at("hostUsers").value !== false
      )
        mount.invalid("`hostUsers` must be false to use `Unmasked`");
    },
    $(context) {
      if (context.at("allowPrivilegeEscalation").value !== false) return;
      const clash = "cannot set `allowPrivilegeEscalation` to false and";
      if (context.at("privileged").value) context.invalid(`${clash} \`privileged\` to true`);
      if (context.at("capabilities", "add").items.some(({ text }) => text === "CAP_SYS_ADMIN"))
        context.invalid(`${clash} \`capabilities.Add\` CAP_SYS_ADMIN`);
    },
  },
  SeccompProfile: {
    type: requiredBecause("type is required when seccompProfile is set"),
    localhostProfile: localProfile("seccomp", descendingPath),
  },
  AppArmorProfile: {
    type: requiredBecause("type is required when appArmorProfile is set"),
    localhostProfile: localProfile(
      "AppArmor",
      requiredBecause("must be set when AppArmor type is Localhost"),
      (name) =>
        name.text !== name.text.trim() && name.invalid("must not be padded with whitespace"),
      maxBytes(4095),
    ),
  },
  WindowsSecurityContextOptions: {
    gmsaCredentialSpec: notEmpty("gmsaCredentialSpec cannot be an empty string"),
    gmsaCredentialSpecName: (name) => name.value !== undefined && alwaysNamed(dnsSubdomain)(name),
    runAsUserName: windowsUser,
  },
  PodOS: {
    name: [
      requiredBecause("cannot be empty"),
      (name) => oneOf("linux", "windows")(name.parent.holding(name.value)),
    ],
  },
});

const LINUX_ONLY =
  `appArmorProfile seLinuxOptions seccompProfile fsGroup fsGroupChangePolicy sysctls
  runAsUser runAsGroup supplementalGroups supplementalGroupsPolicy seLinuxChangePolicy capabilities
  readOnlyRootFilesystem privileged allowPrivilegeEscalation procMount`.split(/\s+/);

function checkSystem(spec: Field): void {
  const system = spec.at("os", "name").text;
  if (!system) return;
  for (const holder of [spec, ...containersIn(spec)]) {
    const context = holder.at("securityContext");
    if (system === "linux")
      forbidden("windows options cannot be set for a linux pod")(context.at("windowsOptions"));
    if (system !== "windows") continue;
    const own = present(
      spec,
      holder === spec ? ["hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"] : [],
    );
    for (const field of [...own, ...present(context, LINUX_ONLY)])
      field.forbidden("cannot be set for a windows pod");
  }
}

function checkHostProcess(spec: Field): void {
  const flagOf = (holder: Field): Field =>
    holder.at("securityContext", "windowsOptions", "hostProcess");
  const ofPod = flagOf(spec).value;
  const flags = containersIn(spec).map(flagOf);
  for (const flag of flags) {
    if (ofPod !== undefined && flag.isSet && flag.value !== ofPod)
      flag.invalid(`pod hostProcess value must be identical if both are specified, was ${ofPod}`);
  }
  const onHost = flags.filter(({ value }) => value ?? ofPod);
  if (onHost.length === 0) return;
  if (onHost.length < flags.length)
    spec.invalid(
      "If pod contains any hostProcess containers then all containers must be HostProcess containers",
      "",
    );
  if (!spec.at("hostNetwork").value)
    spec
      .at("hostNetwork")
      .invalid("hostNetwork must be true if pod contains any hostProcess containers", false);
}

function checkHostNamespaces(spec: Field): void {
  const shared = spec.at("shareProcessNamespace");
  if (shared.value && spec.at("hostPID").value)
    shared.invalid("ShareProcessNamespace and HostPID cannot both be enabled");
  if (spec.at("hostUsers").value !== false) return;
  for (const [name, shown] of [
    ["hostNetwork", "hostNetwork"],
    ["hostPID", "HostPID"],
    ["hostIPC", "HostIPC"],
  ] as const)
    forbidden("when `hostUsers` is false")(spec.at(name).named(shown));
  for (const container of containersIn(spec))
    forbidden("when `hostUsers` is false")(container.at("volumeDevices"));
}

/** What a pod spec's operating system and its share of the host allow. */
export const hostAllows: readonly Check[] = [checkSystem, checkHostProcess, checkHostNamespaces];
