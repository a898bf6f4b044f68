import * as etcd from "../../../src/interfaces/etcd.ts";
import * as cni from "../../../src/interfaces/kubernetes-cni.ts";
import { type Context, defineCharm, endpoint, option, ownAddresses, waiting } from "../../../src/juju/index.ts";
import { ensureDaemon } from "../../../src/machine/daemon.ts";
import { ensureFile, PUBLIC } from "../../../src/machine/files.ts";
import { unitFile } from "../../../src/machine/systemd.ts";
import { kindOf } from "../../../src/net/address.ts";
import { parseCidr } from "../../../src/net/cidr.ts";

const CONFIG_FILE = "10-calico.conflist";
const ROUTES = "/etc/cni/pod-routes";
const ROUTES_UNIT = "pod-routes.service";

/** Each node has one numbered subnet, in the family of its own first address. */
const FAMILIES = {
  ipv4: { pods: "192.168.0.0/16", subnet: (n: number) => `192.168.${n}.0/24`, anywhere: "0.0.0.0/0" },
  ipv6: { pods: "fd99::/48", subnet: (n: number) => `fd99:0:0:${n}::/64`, anywhere: "::/0" },
};

const options = { vxlan: option.string({ description: "Has no effect: the lab's machines share one link." }) };
const requires = { cni: cni.requirer, etcd: etcd.requirer };
const peers = { nodes: endpoint({ interface: "lab-pod-routes" }) };
type Calico = Context<typeof options, typeof requires & typeof peers>;

/** Like the real charm, it does nothing until it has etcd and the node has a kubeconfig. */
async function planNetwork({ model, relations }: Calico) {
  await relations.etcd.connection();
  if (!(await relations.cni.nodeFacts())) throw waiting("Waiting for the node's kubeconfig");
  const { primary } = await ownAddresses(model, "cni");
  const family = kindOf(primary) === "ipv6" ? FAMILIES.ipv6 : FAMILIES.ipv4;
  const subnet = family.subnet(Number(model.unit.name.split("/")[1]));
  return { family, subnet, address: primary };
}

async function configureBridge({ host, relations, need }: Calico): Promise<void> {
  const { family, subnet } = await need(planNetwork);
  const ipam = { type: "host-local", ranges: [[{ subnet }]], routes: [{ dst: family.anywhere }] };
  const bridge = { type: "bridge", bridge: "cni0", isGateway: true, hairpinMode: true, ipam };
  const content = JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins: [bridge] });
  ensureFile(host.files, { path: `/etc/cni/net.d/${CONFIG_FILE}`, content, mode: PUBLIC });
  await relations.cni.publish({ cidrs: [parseCidr(family.pods)], configFile: CONFIG_FILE });
}

async function routeToOtherNodes({ host, relations, need }: Calico): Promise<void> {
  const { subnet, address } = await need(planNetwork);
  const [relation] = await relations.nodes.relations();
  relation?.ownUnit.update({ subnet, address });
  const others = ((await relation?.units()) ?? []).map(({ data }) => data).filter((data) => data.subnet);
  const routes = others.map((other) => `route replace ${other.subnet} via ${other.address}\n`);
  await ensureDaemon(host, {
    unit: ROUTES_UNIT,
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
