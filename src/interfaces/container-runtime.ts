import { type BoundEndpoint, endpoint } from "../juju/index.ts";
import { refusedOn, requireRelation, unansweredOn } from "./missing.ts";
import { readText } from "./text.ts";

const DESCRIPTION = { interface: "container-runtime", scope: "container" } as const;

/** The side of a Kubernetes node. */
export class RuntimeProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async publishSandboxImage(image: string): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ sandbox_image: image });
  }

  /** The runtime's CRI endpoint. Stops the step until there is one. */
  async socket(): Promise<string> {
    const relation = await requireRelation(this.endpoint, "containerd");
    const socket = (await this.#values("socket")).find(Boolean);
    if (!socket) throw await unansweredOn(relation, "Waiting for the container runtime");
    // It becomes one of the kubelet's arguments.
    if (!/^\P{C}{1,4096}$/u.test(socket))
      throw await refusedOn(relation, "The container runtime's socket is not a path: check that charm");
    return socket;
  }

  async hasNvidia(): Promise<boolean> {
    return (await this.#values("nvidia_enabled")).includes("true");
  }

  async #values(key: string): Promise<(string | undefined)[]> {
    const units = await Promise.all((await this.endpoint.relations()).map((relation) => relation.units()));
    return units.flat().map(({ data }) => readText(data[key]));
  }
}

/** The side of a runtime such as containerd. */
export class RuntimeRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async publishSocket(socket: string): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) {
      ownUnit.update({ socket: JSON.stringify(socket), runtime: '"remote"', nvidia_enabled: "false" });
    }
  }
}

export const provider = endpoint(DESCRIPTION, (bound) => new RuntimeProvider(bound));
export const requirer = endpoint(DESCRIPTION, (bound) => new RuntimeRequirer(bound));
