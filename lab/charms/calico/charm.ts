import * as etcd from "../../../src/interfaces/etcd.ts";
import * as cni from "../../../src/interfaces/kubernetes-cni.ts";
import { type Context, defineCharm, endpoint, option, ownAddresses, waiting } from "../../../src/juju/index.ts";
import { ensureDaemon } from "../../../src/machine/daemon.ts";
import { ensureFile, PUBLIC } from "../../../src/machine/files.ts";
import { unitFile } from "../../../src/machine/systemd.ts";
import { parseCidr } from "../../../src/net/cidr.ts";

const CONFIG_FILE = "10-calico.conflist";
const ROUTES = "/etc/cni/pod-routes";
const ROUTES_UNIT = "pod-routes.service";

/** Each node has one numbered subnet. */
const NETWORKS: Record<string, { subnet(n: number): string; anywhere: string }> = {
  "192.168.0.0/16": { subnet: (n) => `192.168.${n}.0/24`, anywhere: "0.0.0.0/0" },
  "fd99::/48": { subnet: (n) => `fd99:0:0:${n}::/64`, anywhere: "::/0" },
};

const options = {
  cidr: option.string({
    description: `The pod network: ${Object.keys(NETWORKS).join(" or ")}.`,
    default: "192.168.0.0/16",
    parse(pods) {
      const network = NETWORKS[pods];
      if (!network) throw new Error(`the stand-in has only ${Object.keys(NETWORKS).join(" and ")}`);
      return { pods, ...network };
    },
  }),
  vxlan: option.string({ description: "Has no effect: the lab's machines share one link." }),
};
const requires = { cni: cni.requirer, etcd: etcd.requirer };
const peers = { nodes: endpoint({ interface: "lab-pod-routes" }) };
type Calico = Context<typeof options, typeof requires & typeof peers>;

/** Like the real charm, it does nothing until it has etcd and the node has a kubeconfig. */
async function planNetwork({ model, options, relations }: Calico) {
  await relations.etcd.connection();
  if (!(await relations.cni.nodeFacts())) throw waiting("Waiting for the node's kubeconfig");
  const { primary } = await ownAddresses(model, "cni");
  const network = options.cidr;
  const subnet = network.subnet(Number(model.unit.name.split("/")[1]));
  return { network, subnet, address: primary };
}

async function configureBridge({ host, relations, need }: Calico): Promise<void> {
  const { network, subnet } = await need(planNetwork);
  const ipam = { type: "host-local", ranges: [[{ subnet }]], routes: [{ dst: network.anywhere }] };
  const bridge = { type: "bridge", bridge: "cni0", isGateway: true, hairpinMode: true, ipam };
  const hostPorts = { type: "portmap", capabilities: { portMappings: true } };
  const content = JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins: [bridge, hostPorts] });
  ensureFile(host.files, { path: `/etc/cni/net.d/${CONFIG_FILE}`, content, mode: PUBLIC });
  await relations.cni.publish({ cidrs: [parseCidr(network.pods)], configFile: CONFIG_FILE });
}

async function routeToOtherNodes({ host, relations, need }: Calico): Promise<void> {
  const { subnet, address } = await need(planNetwork);
  const [relation] = await relations.nodes.relations();
  relation?.ownUnit.update({ subnet, address });
  const others = ((await relation?.units()) ?? []).map(({ data }) => data).filter((data) => data.subnet);
  const routes = others.map((other) => `route replace ${other.subnet} via ${other.address}\n`);
  await ensureDaemon(host, {
    unit: ROUTES_UNIT,
    probationMs: 0,
    files: [
      { path: ROUTES, content: routes.join(""), mode: PUBLIC },
      unitFile(ROUTES_UNIT, {
        Unit: { Description: "Routes to other nodes' pods", StartLimitIntervalSec: 0 },
        Service: { Type: "oneshot", RemainAfterExit: "yes", ExecStart: ["/bin/ip", "-force", "-batch", ROUTES] },
        Install: { WantedBy: "multi-user.target" },
      }),
    ],
  });
}

export const calico = defineCharm({
  name: "calico",
  summary: "The lab's stand-in for Charmhub's calico",
  description: "Gives each node a subnet on the bridge plugin, and static routes to the other nodes' subnets.",
  subordinate: true,
  options,
  requires,
  peers,
  steps: [configureBridge, routeToOtherNodes],
});
