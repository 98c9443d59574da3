import { FRONT_PROXY_USER, type Credentials } from "./credentials.js";

type Files = Credentials["files"];

const flagName = (flag: string): string | undefined => flag.split("=", 1)[0];

/** `defaults` and then `extra`, whose flags replace those of the same name. */
export function withFlags(defaults: readonly string[], extra: readonly string[] = []): string[] {
  const replaced = new Set(extra.map(flagName));
  return [...defaults.filter((flag) => !replaced.has(flagName(flag))), ...extra];
}

/** Whether an etcd can tell the watch cache how far it has got: from 3.4.31 and 3.5.13 on. */
export function reportsProgress(etcdVersion: string): boolean {
  const [major = 0, minor = 0, patch = 0] = etcdVersion.split(".").map((part) => parseInt(part));
  return major > 3 || minor > 5 || (minor === 5 && patch >= 13) || (minor === 4 && patch >= 31);
}

/** The flags of a single etcd whose data need not survive a crash. */
export function etcdFlags(dataFolder: string, url: string): string[] {
  return [
    `--data-dir=${dataFolder}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    "--listen-peer-urls=http://127.0.0.1:0",
    "--unsafe-no-fsync",
    // A lone member waits out an election before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
  ];
}

function servingFlags(port: number, files: Files): string[] {
  return [
    "--bind-address=127.0.0.1",
    `--secure-port=${port}`,
    `--tls-cert-file=${files.serving.cert}`,
    `--tls-private-key-file=${files.serving.key}`,
  ];
}

/** The flags of an apiserver on loopback, with RBAC and the aggregation layer. */
export function apiServerFlags(
  port: number,
  files: Files,
  etcd: { url: string; version: string },
): string[] {
  return [
    ...servingFlags(port, files),
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    `--etcd-servers=${etcd.url}`,
    // Over an older etcd, the watch cache fails streaming lists and watches that name no version.
    `--watch-cache=${reportsProgress(etcd.version)}`,
    "--authorization-mode=RBAC",
    `--client-ca-file=${files.ca}`,
    `--token-auth-file=${files.tokens}`,
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${files.serviceAccountKey}`,
    `--service-account-signing-key-file=${files.serviceAccountKey}`,
    // It refuses pods until a controller manager has made their namespace's default account.
    "--disable-admission-plugins=ServiceAccount",
    "--allow-privileged=true",
    `--requestheader-client-ca-file=${files.frontProxyCa}`,
    `--requestheader-allowed-names=${FRONT_PROXY_USER}`,
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    `--proxy-client-cert-file=${files.frontProxy.cert}`,
    `--proxy-client-key-file=${files.frontProxy.key}`,
    // Without it, a graceful stop waits a minute for open watches.
    "--shutdown-watch-termination-grace-period=1s",
  ];
}

/** The flags of a lone scheduler. */
export function schedulerFlags(port: number, files: Files, kubeconfig: string): string[] {
  return [...servingFlags(port, files), `--kubeconfig=${kubeconfig}`, "--leader-elect=false"];
}

/** The flags of a lone controller manager that keeps its files in `folder`. */
export function controllerManagerFlags(
  port: number,
  files: Files,
  kubeconfig: string,
  folder: string,
): string[] {
  return [
    ...schedulerFlags(port, files, kubeconfig),
    `--service-account-private-key-file=${files.serviceAccountKey}`,
    `--root-ca-file=${files.ca}`,
    // It creates this folder, by default under /usr.
    `--flex-volume-plugin-dir=${folder}`,
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
  ];
}
