import { appOf, type BoundEndpoint, blocked, endpoint, waiting, words } from "../juju/index.ts";
import { sortedByKey } from "../machine/order.ts";
import { type Cidr, formatCidrs, readCidr } from "../net/cidr.ts";
import { missingRelation } from "./missing.ts";
import { readText } from "./text.ts";

const DESCRIPTION = { interface: "kubernetes-cni", scope: "container" } as const;

export interface PodNetwork {
  readonly cidrs: readonly Cidr[];
  /** A file name in /etc/cni/net.d. */
  readonly configFile: string;
}

export interface NodeFacts {
  readonly imageRegistry: string;
  /** Only the control plane knows. */
  readonly serviceCidrs?: readonly Cidr[];
}

/** The side of a Kubernetes node. */
export class CniProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** Says that /root/.kube/config exists. Plugins such as Calico say nothing until then, so it must not wait for them. */
  async publish({ imageRegistry, serviceCidrs }: NodeFacts): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) {
      ownUnit.update({
        // Plugins ask only whether it is set, and Cilium restarts every one of its pods when anything here changes.
        "kubeconfig-hash": (await ownUnit.read())["kubeconfig-hash"] || "present",
        "image-registry": imageRegistry,
        "service-cidr": serviceCidrs && formatCidrs(serviceCidrs),
      });
    }
  }

  async isRelated(): Promise<boolean> {
    return (await this.endpoint.relations()).length > 0;
  }

  /** The networks that plugins have announced, by application name in alphabetical order. */
  async networks(): Promise<Map<string, PodNetwork>> {
    const units = (await Promise.all((await this.endpoint.relations()).map((relation) => relation.units()))).flat();
    const networks = units.flatMap(({ name, data }) => {
      const configFile = readText(data["cni-conf-file"]) ?? "";
      const cidrs = readCidrs(data.cidr);
      return /^\w[\w.-]*$/.test(configFile) ? [[appOf(name), { cidrs, configFile }] as const] : [];
    });
    return new Map(sortedByKey(networks));
  }

  /** The application of a plugin whose units on workers change objects all over the cluster, if one is related. */
  async pluginThatNeedsAdmin(): Promise<string | undefined> {
    return [...(await this.networks())].find(([, { configFile }]) => /cilium|kube-ovn|canal/.test(configFile))?.[0];
  }

  /** @internal A plugin announces itself only once the API server runs, so until then its application's name has to tell. */
  async needsPrivilegedPods(): Promise<boolean> {
    const networks = await this.networks();
    return (await this.#applications()).some((app) =>
      /calico|cilium|kube-ovn/.test(networks.get(app)?.configFile ?? app),
    );
  }

  /** The network of the application named, or else of the alphabetically first. Stops the step until it is announced. */
  async defaultNetwork(preferred: string): Promise<PodNetwork> {
    const apps = await this.#applications();
    const app = preferred || apps.sort()[0];
    if (!app) throw missingRelation(this.endpoint, "calico");
    // Apart from the relation, which is sound while a plugin waits for the node's kubeconfig.
    const subject = "pod-network";
    if (!apps.includes(app)) {
      const { name, model } = this.endpoint;
      const mend = `juju integrate ${model.app.name}:${name} ${app}`;
      const details = { code: "missing-relation", subject, mend, isBrief: true };
      throw blocked(`The control plane's default-cni is ${app}, which is not related on ${name}`, details);
    }
    const network = (await this.networks()).get(app);
    const details = { code: "unanswered", subject, look: `juju status ${app}` };
    if (!network) throw waiting(`Waiting for ${app} to set up the pod network`, details);
    return network;
  }

  async #applications(): Promise<string[]> {
    const apps = await Promise.all((await this.endpoint.relations()).map((relation) => relation.appName()));
    return apps.filter((app) => app !== undefined);
  }
}

/** The side of a network plugin such as Calico. */
export class CniRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async publish({ cidrs, configFile }: PodNetwork): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) {
      ownUnit.update({ cidr: formatCidrs(cidrs), "cni-conf-file": configFile });
    }
  }

  /** Undefined until the node has a kubeconfig. */
  async nodeFacts(): Promise<NodeFacts | undefined> {
    const [relation] = await this.endpoint.relations();
    const data = (await relation?.units())?.[0]?.data ?? {};
    if (!data["kubeconfig-hash"]) return undefined;
    return { imageRegistry: data["image-registry"] ?? "", serviceCidrs: readCidrs(data["service-cidr"]) };
  }
}

const readCidrs = (value: string | undefined) => words(readText(value) ?? "").flatMap((text) => readCidr(text) ?? []);

export const provider = endpoint(DESCRIPTION, (bound) => new CniProvider(bound));
export const requirer = endpoint(DESCRIPTION, (bound) => new CniRequirer(bound));
