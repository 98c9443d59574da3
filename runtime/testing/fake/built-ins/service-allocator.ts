import type { Admission, Target, Write } from "../../../apiserver/api.js";
import { LostRace } from "../../../apiserver/registry/stored.js";
import { invalid, unexplained } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { UnknownObject } from "../../../meta/object.js";
import type { FieldError } from "../../../schema/field-errors.js";
import { Field } from "../../../schema/rules/field.js";
import { clone } from "../../../util/json.js";
import { within } from "./rules/addresses.js";
import { isHealthChecked } from "./rules/services.js";
import {
  carryOver,
  chooseFamilies,
  getsNodePorts,
  hasNodePorts,
  nodePortsOf,
  type Port,
  type Spec,
} from "./service-spec.js";

/** An address or a node port. */
type Lease = string | number;

/** Those of the test control plane. As there, the first of each are left for those who ask for them. */
const isInRange = within("10.96.0.0/16");
const ADDRESSES = { first: 257, last: 65_534 };
const NODE_PORTS = { lowest: 30_000, first: 30_086, last: 32_767 };

function leasesOf(service: UnknownObject | undefined): Lease[] {
  const spec = (service?.spec ?? {}) as Spec;
  const ports = hasNodePorts(spec) ? nodePortsOf(spec) : [];
  const all = [...(spec.clusterIPs ?? []), ...ports, spec.healthCheckNodePort];
  return all.filter((each): each is Lease => each !== undefined && each !== "None");
}

/** Hands out the numbers of a range in turn, so that one which was just released rests for a while. */
function pool<T>(
  { first, last }: { first: number; last: number },
  leaseOf: (number: number) => T,
  what: string,
): (isTaken: (lease: T) => boolean) => T {
  const size = last - first + 1;
  let turn = 0;
  return (isTaken) => {
    for (let tries = 0; tries < size; tries++) {
      const lease = leaseOf(first + (turn++ % size));
      if (!isTaken(lease)) return lease;
    }
    throw unexplained(`failed to allocate a ${what}: range is full`);
  };
}

/** Gives Services their addresses and node ports. They hold them for as long as they are stored with them. */
export class ServiceAllocator implements Admission {
  readonly #held = new Set<Lease>();
  readonly #nextAddress = pool(ADDRESSES, (n) => `10.96.${n >> 8}.${n & 255}`, "serviceIP");
  readonly #nextPort = pool(NODE_PORTS, (n) => n, "nodePort");

  constructor(store: MemoryStore) {
    store.listeners.add((change) => {
      if (change?.table !== "services") return;
      for (const lease of leasesOf(change.before)) this.#held.delete(lease);
      for (const lease of leasesOf(change.after)) this.#held.add(lease);
    });
  }

  /**
   * A Service with what it keeps of `old`, and what it still needs. A seed may come from another
   * cluster, so it can bring any address or port.
   */
  allocate(
    target: Target,
    given: UnknownObject,
    old?: UnknownObject,
    isSeed = false,
  ): UnknownObject {
    if (target.kind.table !== "services") return given;
    const [spec, before] = [clone(given.spec as Spec), old?.spec as Spec | undefined];
    const service = { ...given, spec };
    const errors: FieldError[] = [];
    const field = Field.of({ object: service, old }, errors).at("spec");
    const stopIfInvalid = (): void => {
      const { name = "" } = given.metadata;
      if (errors.length > 0) throw invalid({ group: "", kind: "Service" }, name, errors);
    };

    carryOver(spec, before);
    if (spec.type === "ExternalName") return service;
    chooseFamilies(field, () => errors.length > 0, isSeed);
    stopIfInvalid();
    if (!before || before.type === "ExternalName") this.#giveAddress(field, target.dryRun, isSeed);
    stopIfInvalid();
    if (hasNodePorts(spec)) this.#giveNodePorts(field, target.dryRun || isSeed);
    stopIfInvalid();
    return service;
  }

  /** As the last of admission: starts a write again if it lost a lease while a webhook was called. */
  async validate({ kind, dryRun }: Target, { object, old }: Write): Promise<void> {
    if (kind.table !== "services" || dryRun) return;
    const kept = leasesOf(old);
    if (leasesOf(object).some((lease) => this.#held.has(lease) && !kept.includes(lease)))
      throw new LostRace();
  }

  #giveAddress(field: Field, dryRun: boolean, isSeed: boolean): void {
    const spec = field.value as Spec;
    const { clusterIP: asked } = spec;
    if (asked === undefined) {
      spec.clusterIP = this.#nextAddress((address) => this.#held.has(address));
      spec.clusterIPs = [spec.clusterIP];
    } else if (asked !== "None" && !isSeed) {
      const why = !isInRange(asked)
        ? "the provided network does not match the current range"
        : this.#held.has(asked) && !dryRun && "provided IP is already allocated";
      if (why) field.at("clusterIPs").invalid(`failed to allocate IP ${asked}: ${why}`);
    }
  }

  #giveNodePorts(field: Field, anyRange: boolean): void {
    const [spec, before] = [field.value as Spec, field.old as Spec | undefined];
    const kept = new Set(before?.ports?.map(({ nodePort }) => nodePort));
    const given = new Set<number>();
    const next = (): number => {
      const port = this.#nextPort((each) => this.#held.has(each) || given.has(each));
      given.add(port);
      return port;
    };
    const refusalOf = (port: number): string | undefined => {
      const { lowest, last } = NODE_PORTS;
      if (!anyRange && (port < lowest || port > last))
        return `provided port is not in the valid range. The range of valid ports is ${lowest}-${last}`;
      const isTaken = this.#held.has(port) || given.size === given.add(port).size;
      return isTaken ? "provided port is already allocated" : undefined;
    };

    const ports = spec.ports ?? [];
    // In a new Service, the entries for the protocols of one port share a node port.
    const twinsOf = (port: Port): Port[] =>
      before ? [] : ports.filter((p) => p.port === port.port);
    for (const [i, port] of ports.entries()) {
      if (!port.nodePort && !getsNodePorts(spec)) continue;
      const earlier = ports.slice(0, i);
      const asked = port.nodePort ?? twinsOf(port).find(({ nodePort }) => nodePort)?.nodePort;
      port.nodePort = asked ?? next();
      const sharing = earlier.filter(({ nodePort }) => nodePort === asked);
      if (asked === undefined || sharing.some((each) => twinsOf(port).includes(each))) continue;
      if (before && sharing.some(({ protocol }) => protocol === port.protocol))
        throw unexplained(`duplicate nodePort: {${port.protocol} ${asked}}`);
      if (kept.has(asked) || (before && sharing.length > 0)) continue;
      const why = refusalOf(asked);
      if (why) return field.at("ports", i, "nodePort").invalid(why);
    }

    if (!isHealthChecked(spec) || (before && isHealthChecked(before))) return;
    const { healthCheckNodePort: asked } = spec;
    const why = asked && refusalOf(asked);
    if (why)
      throw unexplained(`failed to allocate requested HealthCheck NodePort ${asked}: ${why}`);
    spec.healthCheckNodePort = asked ?? next();
  }
}
