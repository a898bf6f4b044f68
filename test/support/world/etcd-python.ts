import { etcd } from "../../../src/charms/etcd/charm.ts";
import * as tls from "../../../src/interfaces/tls-certificates/index.ts";
import { defineCharm, endpoint, ownAddresses, waiting } from "../../../src/juju/index.ts";
import { ETCD_CONFIG } from "../../../src/partners/etcd-config.ts";

export const KICKER = "/usr/bin/cdk-service-kicker";
const UNIT = "snap.etcd.etcd";

/**
 * A stand-in that leaves what the Python charm does: its config, leader settings, peer data and state file. `dataDirs`
 * has the config's `data-dir` by unit, where that is not the usual one.
 */
export function pythonEtcd(fake, dataDirs = {}, channel = "3.4/stable") {
  async function run({ host, model, relations, report }) {
    const { primary } = await ownAddresses(model, "cluster");
    await host.run("snap", ["install", "etcd", `--channel=${channel}`]);
    await relations.certificates.install(
      { role: "etcd", clientName: "client", commonName: primary, sans: ["127.0.0.1", host.hostname()] },
      "/var/snap/etcd/common",
      report,
    );
    if (host.files.stat(ETCD_CONFIG)) return;

    const [name, peerUrl] = [model.unit.name.replace("/", ""), `https://${primary}:2380`];
    const [cluster] = fake.clusters;
    if (cluster)
      cluster.members.set(`9${primary.at(-1)}`, { ID: `9${primary.at(-1)}`, peerURLs: [peerUrl], isLearner: false });
    else if (!(await model.unit.isLeader())) throw waiting("Waiting for the leader");
    else {
      const settings = { token: "8XG27B", leader_address: `https://${primary}:2379`, cluster: `${name}=${peerUrl}` };
      model.app.leaderSettings.update({ ...settings, force_rejoin: "0123abcd", snapd_refresh: "thu2" });
    }
    const members = cluster ? [...cluster.members.values()].map(({ peerURLs }) => `x=${peerURLs}`) : [];
    const config = `name: ${name}
enable-v2: true
data-dir: ${dataDirs[model.unit.name] ?? "/var/snap/etcd/current"}
listen-peer-urls: https://0.0.0.0:2380
listen-client-urls: https://0.0.0.0:2379
initial-advertise-peer-urls: ${peerUrl}
advertise-client-urls: https://${primary}:2379
initial-cluster: ${members}
initial-cluster-token: '8XG27B'
initial-cluster-state: ${cluster ? "existing" : "new"}
client-transport-security:
  cert-file: /var/snap/etcd/common/server.crt
  key-file: /var/snap/etcd/common/server.key
`;
    host.files.write(ETCD_CONFIG, config, 0o444);
    for (const path of [KICKER, `${model.charmDir}/.unit-state.db`]) host.files.write(path, "", 0o644);
    await host.run("snap", ["set", "system", "refresh.timer=thu2"]);
    await host.run("systemctl", ["restart", UNIT]);
    for (const { ownUnit } of await relations.cluster.relations()) ownUnit.update({ "db-ingress-address": primary });
  }
  const { name, summary, description, options, storage, resources, provides } = etcd.definition;
  return defineCharm({
    ...{ name, summary, description, options, storage, resources, provides },
    requires: { certificates: tls.requirer },
    peers: { cluster: endpoint({ interface: "etcd" }) },
    steps: [run],
  });
}
