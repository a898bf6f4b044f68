import * as ha from "../../../src/interfaces/hacluster.ts";
import { type Context, defineCharm, endpoint, option, waiting } from "../../../src/juju/index.ts";
import { installPackages } from "../../../src/machine/apt.ts";
import { ensureDaemon, retireDaemon } from "../../../src/machine/daemon.ts";
import { PUBLIC } from "../../../src/machine/files.ts";
import { fingerprint } from "../../../src/machine/fingerprint.ts";
import { type Address, kindOf } from "../../../src/net/address.ts";

const UNIT = "keepalived.service";

const options = {
  cluster_count: option.int({ description: "Has no effect: keepalived needs no quorum.", default: 3 }),
};
const provides = { ha: ha.provider };
type HaCluster = Context<typeof options, typeof provides>;

/** All units have one priority and none preempts, so an address moves only when its holder fails. */
function instanceFor(vip: Address, services: readonly string[]): string {
  const id = (Number.parseInt(fingerprint(vip).slice(0, 8), 16) % 255) + 1;
  const tracking = services.length > 0 ? `\n  track_script { ${services.join(" ")} }` : "";
  return `vrrp_instance vip_${id} {
  interface eth0
  virtual_router_id ${id}
  state BACKUP
  nopreempt
  virtual_ipaddress {
    ${vip}${kindOf(vip) === "ipv6" ? "/128 nodad preferred_lft 0" : "/32"}
  }${tracking}
}
`;
}

const scriptFor = (service: string) =>
  `vrrp_script ${service} {\n  script "/bin/systemctl is-active --quiet ${service}"\n  user root\n  fall 2\n}\n`;

async function runKeepalived({ host, relations }: HaCluster): Promise<void> {
  if (!host.files.stat("/usr/sbin/keepalived")) await installPackages(host, ["keepalived"]);
  const resources = await relations.ha.resources();
  if (!resources) throw waiting("Waiting for the principal's resources");
  const { vips, services } = resources;
  if (vips.length > 0) {
    const content = [...services.map(scriptFor), ...vips.map((vip) => instanceFor(vip, services))].join("");
    await ensureDaemon(host, {
      unit: UNIT,
      files: [{ path: "/etc/keepalived/keepalived.conf", content, mode: PUBLIC }],
    });
  } else {
    await retireDaemon(host, UNIT);
  }
  await relations.ha.announceClustered();
}

export const hacluster = defineCharm({
  name: "hacluster",
  summary: "The lab's stand-in for Charmhub's hacluster",
  description:
    "Keeps the principal's virtual addresses on a unit that is up, with keepalived. DNS resources need MAAS, and are not kept.",
  subordinate: true,
  options,
  provides,
  // Juju wants every subordinate to require something in container scope.
  requires: { "juju-info": endpoint({ interface: "juju-info", scope: "container" }) },
  steps: [runKeepalived],
  teardown: [({ host }) => retireDaemon(host, UNIT)],
});
