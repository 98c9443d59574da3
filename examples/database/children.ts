import type { Apply, Cached, DeepReadonly } from "kubeloom";
import type { StatefulSet } from "kubeloom/kubernetes/apps/v1";
import type { Job } from "kubeloom/kubernetes/batch/v1";
import type { ConfigMap, EnvVar, Secret, Service } from "kubeloom/kubernetes/core/v1";
import type { PodDisruptionBudget } from "kubeloom/kubernetes/policy/v1";
import type {
  Database,
  DatabaseMigration,
} from "../../generated/database/db.example.com/v1/index.js";

type Owner = Cached<Database>;

/** The label of every child, which keeps the cluster's other objects out of the cache. */
export const managed = { "app.kubernetes.io/managed-by": "database" };

const PORT = 5432;

function metadataOf({ metadata }: Owner, suffix = ""): { name: string; labels: typeof managed } {
  return { name: metadata.name + suffix, labels: managed };
}

function podLabelsOf({ metadata }: Owner): Record<string, string> {
  return { "db.example.com/server": metadata.name };
}

function passwordOf(database: Owner, name: string): EnvVar {
  const secretKeyRef = { name: metadataOf(database, "-password").name, key: "password" };
  return { name, valueFrom: { secretKeyRef } };
}

/** The password of the user `postgres`. */
export function secretOf(database: Owner, password: string): Apply<Secret> {
  return { metadata: metadataOf(database, "-password"), stringData: { password } };
}

/** `postgresql.conf`, in which each value is quoted so that it stays one value. */
export function configOf(database: Owner): Apply<ConfigMap> {
  const settings = { ...database.spec.settings, listen_addresses: "*" };
  const lines = Object.entries(settings).map(([name, value]) => {
    const escaped = value.replace(/['\\]/g, "$&$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r");
    return `${name} = '${escaped}'\n`;
  });
  return { metadata: metadataOf(database), data: { "postgresql.conf": lines.sort().join("") } };
}

/** The server's address. */
export function serviceOf(database: Owner): Apply<Service> {
  const ports = [{ name: "postgres", port: PORT }];
  return {
    metadata: metadataOf(database),
    spec: { clusterIP: "None", selector: podLabelsOf(database), ports },
  };
}

/** Keeps a drain from evicting the only server. */
export function budgetOf(database: Owner): Apply<PodDisruptionBudget> {
  const selector = { matchLabels: podLabelsOf(database) };
  return { metadata: metadataOf(database), spec: { minAvailable: 1, selector } };
}

/** The server, whose pod is replaced when `configChecksum` changes. */
export function serverOf(database: Owner, configChecksum: string): Apply<StatefulSet> {
  const { name } = database.metadata;
  const { image, storage } = database.spec;
  const labels = podLabelsOf(database);
  return {
    metadata: metadataOf(database),
    spec: {
      replicas: 1,
      serviceName: name,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { "db.example.com/config": configChecksum } },
        spec: {
          containers: [
            {
              name: "postgres",
              image,
              args: ["-c", "config_file=/etc/postgresql/postgresql.conf"],
              env: [
                passwordOf(database, "POSTGRES_PASSWORD"),
                { name: "PGDATA", value: "/data/pg" },
              ],
              ports: [{ name: "postgres", containerPort: PORT }],
              readinessProbe: { exec: { command: ["pg_isready", "--host=127.0.0.1"] } },
              volumeMounts: [
                { name: "data", mountPath: "/data" },
                { name: "config", mountPath: "/etc/postgresql" },
              ],
            },
          ],
          volumes: [{ name: "config", configMap: { name } }],
        },
      },
      volumeClaimTemplates: [
        {
          metadata: { name: "data" },
          spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } },
        },
      ],
    },
  };
}

/** The Job that runs a migration against the server. */
export function migrationOf(
  database: Owner,
  migration: DeepReadonly<DatabaseMigration>,
): Apply<Job> {
  const env = [
    { name: "PGHOST", value: database.metadata.name },
    { name: "PGUSER", value: "postgres" },
    passwordOf(database, "PGPASSWORD"),
  ];
  const containers = [{ name: "migrate", ...migration, env }];
  return {
    metadata: metadataOf(database, "-migration"),
    spec: { template: { spec: { restartPolicy: "Never", containers } } },
  };
}
