/** Which names fit an asker. The rules rest on the register alone, except where they say that they take its word. */
import { API_SERVER_USER, KUBELET_USER, type Requester } from "../../../interfaces/tls-certificates/index.ts";
import { appOf } from "../../../juju/index.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { isRoutable, readAddress } from "../../../net/address.ts";
import type { Profile } from "../../../pki/certificate.ts";
import { namesOf } from "../../../pki/names.ts";
import type { EasyRsa } from "../declarations.ts";
import type { Holder, Register } from "../store/register.ts";
import { commandToAllow, isAllowed, type Role, roleOf } from "./admission.ts";

export interface Refusal {
  readonly reason: string;
  /** The first name that does not fit. */
  readonly name?: string;
  /** The command that makes an exception. */
  readonly mend?: string | undefined;
}

export const describeRefusal = ({ reason, mend }: Refusal): string =>
  mend ? `${reason} (if it should have that, ${mend})` : reason;

const API_SERVER_NAME = /^kubernetes(\.default(\.svc(\..*)?)?)?$/;
const SERVICE_NAME = /\.svc(\.|$)/;
const PRIVILEGED_USER = /^\s*(system:|juju:|(admin|client|root)\s*$)/i;

/** A machine has a few. The limit keeps one node from holding a whole subnet. */
const MOST_OF_A_NODE = 32;
const MOST_IN_A_COMMAND = 8;

const isLocal = (name: string) => {
  const address = readAddress(name);
  return name === "localhost" || (!!address && !isRoutable(address));
};

export class Names {
  readonly #holdersByName = new Map<string, Set<string>>();
  /** The units that are asking for the first time. */
  readonly #newcomers = new Set<string>();

  constructor(
    private readonly context: EasyRsa,
    private readonly register: Register,
  ) {
    for (const [unit, { names }] of register.holders) for (const name of names) this.#holdersOf(name).add(unit);
  }

  /** Notes all that a unit now asks for. It gives up its other names at once, so that two machines can swap theirs. */
  enter({ unit, claims }: Requester, profiles: readonly Profile[]): void {
    const { names = [], machine } = this.register.holders.get(unit) ?? {};
    if (!this.register.holders.has(unit)) this.#newcomers.add(unit);
    const asked = new Set(profiles.filter(({ isForServer }) => isForServer).flatMap(namesOf));
    const kept = names.filter((name) => profiles.length === 0 || asked.has(name));
    for (const name of names) if (!kept.includes(name)) this.#holdersOf(name).delete(unit);
    const mark = claims.machine && fingerprint(claims.machine).slice(0, 20);
    const shared = claims.shared.filter((name) => asked.has(name)).slice(0, MOST_OF_A_NODE);
    this.register.holders.set(unit, { names: kept, machine: machine ?? mark, ...(shared.length > 0 && { shared }) });
  }

  /** Gives an entered unit those of the names that fit it. Undefined if all do. */
  claim(asker: Requester, profile: Profile): Refusal | undefined {
    const { unit } = asker;
    const role = roleOf(this.context, this.register, unit);
    const { commonName, isForServer } = profile;
    const faults = new Map<string, string>();
    const userFault = !isAllowed(this.context, unit, commonName) && faultOfUser(asker, role, profile);
    if (userFault) faults.set(commonName, userFault);

    const { names } = this.#holder(unit);
    for (const name of isForServer ? namesOf(profile) : []) {
      const isFree = role === "control-plane" || isAllowed(this.context, unit, name);
      const fault =
        faults.get(name) ?? (!isFree && (faultOfName(asker, role, name) ?? this.#rivalry(asker, role, name)));
      if (fault) faults.set(name, fault);
      else if (!isLocal(name) && !names.includes(name)) {
        names.push(name);
        this.#holdersOf(name).add(unit);
      }
    }

    const [[name, fault] = []] = faults;
    if (name === undefined) return undefined;
    const whom = role === "node" && name !== API_SERVER_USER ? unit : appOf(unit);
    const mend = commandToAllow(this.context, whom, [...faults.keys()].slice(0, MOST_IN_A_COMMAND));
    return { name, reason: `${JSON.stringify(name.slice(0, 80))} ${fault}`, mend };
  }

  #rivalry(asker: Requester, role: Role, name: string): string | undefined {
    const { unit } = asker;
    const { names } = this.#holder(unit);
    if (isLocal(name) || names.includes(name)) return undefined;
    if (role === "node" && names.length >= MOST_OF_A_NODE) return `is more than the ${MOST_OF_A_NODE} names of a node`;
    const now = this.context.host.clock.now().getTime();
    const rivals = [...this.#holdersOf(name)]
      .map((other) => ({ unit: other, role: roleOf(this.context, this.register, other), ...this.#holder(other) }))
      .filter(({ lapses }) => !lapses || (now < lapses && !this.#newcomers.has(unit)));
    // No two kubelets share a machine, so one has another's name only by that one's leave.
    const allows = (rival: (typeof rivals)[number]) =>
      appOf(rival.unit) === appOf(unit) && rival.shared?.includes(name);
    const otherNode = role === "node" ? rivals.find((rival) => rival.role === "node" && !allows(rival)) : undefined;
    const [first] = rivals;
    if (!first || (!otherNode && rivals.some((rival) => this.#shares(asker, role, rival, rivals)))) return undefined;
    return `belongs to ${(otherNode ?? first).unit}`;
  }

  #shares(
    asker: Requester,
    role: Role,
    rival: Holder & { unit: string; role: Role },
    rivals: readonly { role: Role }[],
  ) {
    const { machine } = this.#holder(asker.unit);
    const serves = (role: Role) => role !== "node" && role !== "other";
    if (appOf(rival.unit) === appOf(asker.unit) || (serves(role) && serves(rival.role))) return true;
    if (machine && rival.machine) return machine === rival.machine;

    // Python charms have no mark of their machine, which leaves the asker's word for its address. A Python worker is
    // believed only about etcd, whose keys it is sent anyway.
    const isBelieved =
      serves(role) ||
      (asker.format === "older" && rival.role === "etcd" && rivals.every(({ role }) => role !== "control-plane"));
    return isBelieved && rival.names.includes(asker.claims.address ?? "");
  }

  #holder(unit: string): Holder {
    return this.register.holders.get(unit) ?? { names: [] };
  }

  #holdersOf(name: string): Set<string> {
    const units = this.#holdersByName.get(name) ?? new Set();
    this.#holdersByName.set(name, units);
    return units;
  }
}

/** A certificate for a client signs in as its common name. A server's cannot, but must not look as if it could. */
function faultOfUser({ format }: Requester, role: Role, { commonName, isForServer }: Profile): string | undefined {
  const isOwn =
    (commonName === API_SERVER_USER && role === "control-plane") ||
    (commonName === KUBELET_USER && role === "node" && format === "older");
  if (isForServer ? !PRIVILEGED_USER.test(commonName) : isOwn) return undefined;
  return commonName === API_SERVER_USER ? "is the control plane's user" : "would be a user of Kubernetes";
}

function faultOfName({ format }: Requester, role: Role, name: string): string | undefined {
  const isWildcard = name.startsWith("*.");
  if (API_SERVER_NAME.test(name.replace("*", "kubernetes"))) return "is a name of the API server's";
  // Go takes it for the IPv4 address, which may be another's.
  if (name.startsWith("::ffff:")) return "is an IPv4 address in disguise";
  if (isWildcard && (role === "node" || role === "other")) return "would cover the names of others";
  if (role !== "node") return undefined;
  if (SERVICE_NAME.test(name)) return "is the name of a Service";
  // The Python worker asks for it. Other nodes expect the API server there, behind their failover proxies.
  return isLocal(name) && format !== "older" ? "is not this node's alone" : undefined;
}
