import type { Host } from "../../machine/host.ts";
import { type Address, readAddress } from "../../net/address.ts";
import type { Cache } from "../memory/cache.ts";
import type { Redactor } from "../redactor.ts";
import { blocked, type Status, statusOf, type Unmet } from "../status.ts";
import { closePort, openedPorts, openPort, publicAddress } from "../tools/network.ts";
import * as tools from "../tools/unit.ts";
import { BufferedBag, type Databag } from "./databag.ts";
import { once } from "./memo.ts";

/** A TCP port, or Juju's spelling of anything else: `53/udp`, `8000-8099/tcp`, `icmp`. */
export type Port = number | string;

const WORKLOAD_VERSION = "charm.v1.workload-version";

export class Unit {
  readonly #state: BufferedBag;

  /** As of the first call. If leadership is lost after that, Juju refuses the hook's writes and runs it again. */
  readonly isLeader: () => Promise<boolean>;
  readonly publicAddress: () => Promise<Address | undefined>;

  /** @internal */
  constructor(
    private readonly host: Host,
    readonly name: string,
    private readonly redactor: Redactor,
    private readonly cache: Cache,
  ) {
    // Deleted keys are stored empty: on Juju 4.0.5 `state-delete` fails the commit.
    this.#state = new BufferedBag(
      () => tools.stateGet(host),
      (changes) => tools.stateSet(host, changes),
    );
    this.isLeader = once(() => tools.isLeader(host));
    this.publicAddress = once(async () => readAddress(await cache.read(["network"], () => publicAddress(host))));
  }

  /** Kept by the controller, and committed together with relation data. Keys that start `charm.` are the library's. */
  get state(): Databag {
    return this.#state;
  }

  /** Shows at once, which suits progress. The hook's final status comes from its steps. */
  async setStatus(status: Status | Unmet): Promise<void> {
    const { name, message } = statusOf(status);
    const wanted = { name, message: this.redactor.redact(message) };
    // `status-get` goes on returning what it first read, so even within a hook only the cache knows the last value.
    const shown = await this.cache.read(["status"], () => tools.statusGet(this.host));
    if (shown.status === wanted.name && shown.message === wanted.message) return;
    this.cache.write(["status"], { status: wanted.name, message: wanted.message });
    await tools.statusSet(this.host, wanted, "unit");
  }

  async setWorkloadVersion(version: string): Promise<void> {
    if ((await this.#state.read())[WORKLOAD_VERSION] === version) return;
    await tools.applicationVersionSet(this.host, version);
    this.#state.update({ [WORKLOAD_VERSION]: version });
  }

  /** Has Juju reboot the machine once this hook has been committed. `start` runs afterwards. An action may not. */
  reboot(): Promise<void> {
    return tools.jujuReboot(this.host);
  }

  /** Opens exactly these ports. With `among`, any port outside that list stays as it is, since an operator may have opened it. */
  async setPorts(ports: readonly Port[], { among }: { among?: readonly Port[] } = {}): Promise<void> {
    const spell = (port: Port) => (/^[\d-]+$/.test(`${port}`) ? `${port}/tcp` : `${port}`);
    const wanted = new Set(ports.map(spell));
    const opened = new Set(await this.cache.read(["ports"], async () => (await openedPorts(this.host)).sort()));
    for (const port of opened) if (among && !among.map(spell).includes(port)) wanted.add(port);
    // Closing comes first, since Juju refuses a range that overlaps an open one.
    for (const port of opened) if (!wanted.has(port)) await closePort(this.host, port);
    const taken: string[] = [];
    for (const port of [...wanted].filter((port) => !opened.has(port))) {
      const holder = await openPort(this.host, port);
      if (!holder) continue;
      wanted.delete(port);
      taken.push(`${port}, which ${holder} has opened`);
    }
    this.cache.write(["ports"], [...wanted].sort());
    if (taken.length > 0) throw blocked(`Cannot open port ${taken[0]} on this machine`, { code: "port-taken" });
  }

  /** @internal */
  flush(): Promise<void> {
    return this.#state.flush();
  }
}
