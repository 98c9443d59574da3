import { isApiError } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { networkPolicies } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { delay } from "../../support.js";

export const NAMES = ["a", "b"];
export const CHILD_PLURALS = ["deployments", "secrets", "networkpolicies", "configmaps", "jobs"];
const CONTAINER = "/spec/template/spec/containers/0";

/** Seeded choices. */
export function chooser(seed) {
  let state = seed * 2_654_435_761;
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return { flip: () => next() < 0.5, pick: (items) => items[Math.floor(next() * items.length)] };
}

/** Everyone but the operator: users, other controllers and the network. It remembers what must survive. */
export class World {
  /** By a Deployment's uid, the names of what others added to it. */
  additions = new Map();
  /** By an App's uid, the series of Apps that handed their secrets on to it. */
  lineages = new Map();
  #series = new Map();
  #count = 0;
  #scene;
  #choose;

  constructor(scene, choose) {
    this.#scene = scene;
    this.#choose = choose;
  }

  async editSpec(name) {
    const { flip, pick } = this.#choose;
    const spec = {
      revision: ++this.#count,
      recreate: flip(),
      policy: flip(),
      port: pick([80, 80, 8080]),
      keys: ["user", "old"].filter(flip),
    };
    const options = { fieldManager: "user" };
    const { metadata } = await this.#scene.client.apply({ metadata: { name }, spec }, options);
    if (!this.lineages.has(metadata.uid))
      this.lineages.set(metadata.uid, `${name} ${this.#series.get(name)}`);
  }

  /** Does one thing, and says what. Finding its object missing or changed is part of the game. */
  async act() {
    const { pick } = this.#choose;
    const [name, action] = [pick(NAMES), pick(Object.keys(this.#actions))];
    await this.#actions[action](name).catch((error) => {
      if (!isApiError(error, "NotFound", "Conflict", "Invalid")) throw error;
    });
    await delay(pick([0, 0, 2, 20]));
    return `${action} (${name})`;
  }

  #approve(name) {
    const conditions = [{ type: "Approved", status: "True", reason: `R${++this.#count}` }];
    const options = { fieldManager: "approver" };
    return this.#scene.client.applyStatus({ metadata: { name }, status: { conditions } }, options);
  }

  #child(name) {
    const [kind, suffix] = this.#choose.pick([
      [deployments, ""],
      [networkPolicies, ""],
      [jobs, ""],
      [secrets, "-keys"],
    ]);
    return [this.#scene.of(kind), name + suffix];
  }

  #editDeployment(name, path, value) {
    const operations = [{ op: "replace", path: CONTAINER + path, value }];
    return this.#scene.of(deployments).patch(name, operations, { type: "json" });
  }

  #actions = {
    "edit the spec": (name) => this.editSpec(name),
    "edit the spec twice": (name) => this.editSpec(name).then(() => this.editSpec(name)),
    approve: (name) => this.#approve(name),
    "edit the settings": () =>
      this.#scene.of(configMaps).patch("settings", { data: { value: `${++this.#count}` } }),

    "add to the pod": async (name) => {
      const { uid } = (await this.#scene.of(deployments).get(name)).metadata;
      const added = `added-${++this.#count}`;
      const containers = [
        { name: "app", env: [{ name: added, value: "1" }] },
        { name: added, image: "sidecar" },
      ];
      const spec = { containers, volumes: [{ name: added, emptyDir: {} }] };
      await this.#scene
        .of(deployments)
        .apply({ metadata: { name, uid }, spec: { template: { spec } } }, { fieldManager: added });
      this.additions.set(uid, [...(this.additions.get(uid) ?? []), added]);
    },
    "edit the port": (name) =>
      this.#editDeployment(name, "/ports/0/containerPort", 9000 + ++this.#count),
    "edit the image": (name) => this.#editDeployment(name, "/image", "theirs"),
    "open the policy": (name) =>
      this.#scene.of(networkPolicies).patch(name, { spec: { ingress: [{}] } }),
    "strip a label": async (name) => {
      const [kind, child] = this.#choose.pick([
        [secrets, `${name}-token`],
        [secrets, `${name}-password`],
        [networkPolicies, name],
      ]);
      await this.#scene.of(kind).patch(child, { metadata: { labels: null } });
    },
    "delete a child": async (name) => {
      const [client, child] = this.#child(name);
      await client.delete(child, { propagationPolicy: "Background" });
    },
    "delete the App": async (name) => {
      const propagationPolicy = this.#choose.pick(["Background", "Foreground", "Orphan"]);
      const { metadata, status } = await this.#scene.client.get(name);
      if (metadata.deletionTimestamp || !status?.seen) return;
      await this.#scene.client.delete(name, { propagationPolicy });
      if (propagationPolicy !== "Orphan") this.#series.set(name, ++this.#count);
    },

    "approve during a gap in the watch": async (name) => {
      const { network } = this.#scene;
      const resume = network.hold("apps");
      try {
        await this.#approve(name);
        // This makes the operator write status, from what it knew before the gap.
        await this.#actions["edit the settings"]();
        await delay(30);
      } finally {
        resume({ relist: true });
      }
    },
    "stall a watch": async () => {
      const resume = this.#scene.network.hold(this.#choose.pick(["apps", ...CHILD_PLURALS]));
      const relist = this.#choose.flip();
      setTimeout(() => resume({ relist }), 100);
    },
    "fail a watch": async () => {
      const heal = this.#scene.network.fail(this.#choose.pick(["apps", ...CHILD_PLURALS]));
      setTimeout(() => heal(), 100);
    },
    "lose an answer": async () => {
      const arrival = this.#choose.flip() ? delay(30) : undefined;
      this.#scene.network.loseAnswer(this.#choose.pick(["apps", ...CHILD_PLURALS]), arrival);
    },
  };
}
