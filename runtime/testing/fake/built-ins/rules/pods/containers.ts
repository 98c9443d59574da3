import { dnsLabel, type NameRule, portName } from "../../../../../meta/names.js";
import {
  atLeast,
  each,
  fields,
  forbidden,
  named,
  nonNegative,
  oneOf,
  portNumber,
  portNumberOrName,
  repeats,
  required,
  unique,
  when,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import {
  type Check,
  rulesOf,
  seenAs,
  type TypeRules,
  unchecked,
} from "../../../../../schema/rules/rules.js";
import { containersIn, descendingPath, present } from "./common.js";
import { containerResources } from "./resources.js";

/** A probe or a hook has one handler. Only the first that the server meets is looked into. */
function handlers(...names: string[]): TypeRules {
  const first = seenAs((handler) =>
    present(handler.parent, names)[0]?.value === handler.value ? handler : undefined,
  );
  return {
    ...Object.fromEntries(names.map((name) => [name, first])),
    $(holder) {
      const [one, ...more] = present(holder, names);
      if (!one) holder.required("must specify a handler type");
      for (const extra of more) extra.forbidden("may not specify more than 1 handler type");
    },
  };
}

const headerName: NameRule = (name) =>
  /^[-A-Za-z0-9]+$/.test(name)
    ? []
    : [
        "a valid HTTP header must consist of alphanumeric characters or '-' (e.g. 'X-Header-Name', regex used for validation is '[-A-Za-z0-9]+')",
      ];

const succeedsAtOnce = fields({
  successThreshold: (count) => count.number !== 1 && count.invalid("must be 1"),
});

const isPlainInit = (container: Field): boolean =>
  container.parent.path.endsWith("initContainers") &&
  container.at("restartPolicy").text !== "Always";

/** The checks of a probe or of `lifecycle`, which only a container that runs on may have. */
function whileRunning(...checks: Check[]): Check[] {
  const view = (field: Field): Field | undefined => (isPlainInit(field.parent) ? undefined : field);
  return [
    seenAs(view),
    when(
      (field) => field.isSet,
      (field) =>
        view(field)
          ? checks.forEach((each) => each(field))
          : field.forbidden("may not be set for init containers without restartPolicy=Always"),
    ),
  ];
}

const resizePolicy: Check = (list) => {
  const names = list.items.map((policy) => policy.at("resourceName"));
  for (const name of repeats(names)) name.parent.duplicate(name.value);
  for (const policy of list.items) {
    const [name, restart] = [policy.at("resourceName").text, policy.at("restartPolicy").text];
    [required, oneOf("cpu", "memory")].forEach((each) => each(list.holding(name)));
    [required, oneOf("NotRequired", "RestartContainer")].forEach((each) =>
      each(list.holding(restart)),
    );
    if (list.parent.parent.parent.at("restartPolicy").text === "Never" && restart !== "NotRequired")
      list.invalid("must be 'NotRequired' when `restartPolicy` is 'Never'", restart);
  }
};

const common: TypeRules = {
  name: [required, named(dnsLabel)],
  image: required,
  ports: unique("name"),
  resources: containerResources,
  resizePolicy,
};

const EPHEMERAL_FORBIDS =
  "ports resources resizePolicy restartPolicy lifecycle livenessProbe readinessProbe startupProbe".split(
    " ",
  );
const notEphemeral = forbidden("cannot be set for an Ephemeral Container");

const mount: TypeRules = {
  name: required,
  mountPath: required,
  // The server leaves the index out of these paths.
  subPath: (path) => descendingPath(path.parent.parent.at("subPath").holding(path.value)),
  subPathExpr(path) {
    if (path.isSet && path.parent.at("subPath").isSet)
      path.invalid("subPathExpr and subPath are mutually exclusive");
    descendingPath(path.parent.parent.at("subPathExpr").holding(path.value));
  },
  mountPropagation: seenAs((mode) => mode.parent.parent.at("mountPropagation").holding(mode.value)),
  $(mount) {
    const list = mount.parent;
    const propagation = mount.at("mountPropagation").text;
    if (propagation === "Bidirectional" && !list.parent.at("securityContext", "privileged").value)
      list
        .at("mountPropagation")
        .forbidden("Bidirectional mount propagation is available only to privileged containers");
    const recursive = list.at("recursiveReadOnly").holding(mount.at("recursiveReadOnly").value);
    if (recursive.value === undefined || recursive.text === "Disabled") return;
    if (!/^(Enabled|IfPossible)$/.test(recursive.text))
      return recursive.unsupported(["Disabled", "Enabled", "IfPossible"]);
    if (!mount.at("readOnly").value)
      recursive.forbidden("may only be specified when readOnly is true");
    if (propagation && propagation !== "None")
      recursive.forbidden("may only be specified when mountPropagation is None or not specified");
  },
};

/** The rules of containers that need nothing else of the pod. */
export const containerRules = rulesOf("core.v1", {
  Container: {
    ...common,
    lifecycle: whileRunning(),
    livenessProbe: whileRunning(succeedsAtOnce),
    readinessProbe: whileRunning(
      fields({
        terminationGracePeriodSeconds: (seconds) =>
          seconds.isSet && seconds.invalid("must not be set for readinessProbes"),
      }),
    ),
    startupProbe: whileRunning(succeedsAtOnce),
  },
  EphemeralContainer: {
    ...common,
    lifecycle: unchecked,
    livenessProbe: unchecked,
    readinessProbe: unchecked,
    startupProbe: unchecked,
    volumeMounts: each(fields({ subPath: notEphemeral, subPathExpr: notEphemeral })),
    targetContainerName(target) {
      const others = containersIn(target.parent.parent.parent, ["initContainers", "containers"]);
      if (target.isSet && !others.some((each) => each.at("name").text === target.text))
        target.notFound();
    },
    $: (container) =>
      present(container, EPHEMERAL_FORBIDS)
        .find((field) => field.text || field.keys.length + field.items.length > 0)
        ?.forbidden("cannot be set for an Ephemeral Container"),
  },
  ContainerPort: {
    name: named(portName),
    containerPort: (port) => (port.number === 0 ? port.required() : portNumber(port)),
    hostPort: when((port) => port.number, portNumber),
  },
  VolumeMount: mount,
  VolumeDevice: { name: required, devicePath: required },

  Probe: {
    ...handlers("exec", "httpGet", "tcpSocket", "grpc"),
    failureThreshold: nonNegative,
    initialDelaySeconds: nonNegative,
    periodSeconds: nonNegative,
    successThreshold: nonNegative,
    timeoutSeconds: nonNegative,
    terminationGracePeriodSeconds: atLeast(1, "must be greater than 0"),
  },
  LifecycleHandler: handlers("exec", "httpGet", "tcpSocket", "sleep"),
  ExecAction: { command: required },
  HTTPGetAction: {
    port: portNumberOrName,
    httpHeaders: each((header) =>
      headerName(header.at("name").text).forEach((fault) =>
        header.parent.invalid(fault, header.at("name").text),
      ),
    ),
  },
  TCPSocketAction: { port: portNumberOrName },
  GRPCAction: { port: portNumber },
  SleepAction: {
    $(sleep) {
      const seconds = sleep.at("seconds").number;
      const most = sleep.parent.parent.parent.parent.parent.at(
        "terminationGracePeriodSeconds",
      ).number;
      if (seconds < 0 || seconds > most)
        sleep.invalid(
          `must be non-negative and less than terminationGracePeriodSeconds (${most})`,
          seconds,
        );
    },
  },
});

/** What a container mounts is among the pod's sound volumes, and no two things share a place. */
function checkMounts(container: Field, volumes: ReadonlyMap<string, Field>): void {
  const [mounts, devices] = [
    container.at("volumeMounts").items,
    container.at("volumeDevices").items,
  ];
  const has = (list: Field[], name: string, { text }: Field): boolean =>
    list.some((each) => each.at(name).text === text);
  const again = (list: Field[], name: string): void =>
    repeats(list.map((each) => each.at(name))).forEach((field) => field.invalid("must be unique"));
  again(mounts, "mountPath");
  again(devices, "name");
  again(devices, "devicePath");
  for (const mount of mounts) {
    const [name, path] = [mount.at("name"), mount.at("mountPath")];
    if (!volumes.has(name.text)) name.notFound();
    if (has(devices, "name", name)) name.invalid("must not already exist in volumeDevices");
    if (has(devices, "devicePath", path))
      path.invalid("must not already exist as a path in volumeDevices");
  }
  for (const device of devices) {
    const [name, path] = [device.at("name"), device.at("devicePath")];
    const volume = volumes.get(name.text);
    if (!volume) name.notFound();
    else if (present(volume, ["persistentVolumeClaim", "ephemeral"]).length === 0)
      name.invalid(
        "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode",
      );
    if (path.text.split("/").includes("..")) path.invalid("can not contain backsteps ('..')");
    if (has(mounts, "name", name)) name.invalid("must not already exist in volumeMounts");
    if (has(mounts, "mountPath", path))
      path.invalid("must not already exist as a path in volumeMounts");
  }
}

function checkHostPorts(together: readonly Field[], asFirst: boolean): void {
  const claims = together.flatMap((container) =>
    container.at("ports").items.flatMap((port, i) => {
      const place = asFirst ? container.parent.at(0, "ports", i) : port;
      const [protocol, ip, number] = ["protocol", "hostIP", "hostPort"].map(
        (name) => port.at(name).value,
      );
      return number ? [place.at("hostPort").holding(`${protocol}/${ip ?? ""}/${number}`)] : [];
    }),
  );
  for (const claim of repeats(claims)) claim.duplicate();
}

/** What the containers of a pod spec must agree on, with each other and with its volumes. */
export const containersAgree: Check = (spec) => {
  const all = containersIn(spec, ["containers", "initContainers", "ephemeralContainers"]);
  for (const name of repeats(all.map((each) => each.at("name")))) name.duplicate();
  const sound = spec.at("volumes").items.filter((volume) => !volume.isFaulty);
  const volumes = new Map(sound.map((volume) => [volume.at("name").text, volume]));
  for (const container of all) checkMounts(container, volumes);
  checkHostPorts(spec.at("containers").items, false);
  for (const container of spec.at("initContainers").items) checkHostPorts([container], true);
};
