import { NODES } from "./api-server.ts";
import { json } from "./network.ts";
import { following, readFlags, readKubeconfig, readSettings, readYaml, refuseUnknownFlag } from "./reading.ts";

export const bearer = ({ url, ca, token }, method, path, body?) => ({
  method,
  url: url + path,
  tls: { ca },
  headers: { authorization: `Bearer ${token}` },
  body: JSON.stringify(body),
});

/** Daemons that only have to answer their health check. */
const HEALTH_PORTS = { "kube-proxy": 10256, "kube-controller-manager": 10257, "kube-scheduler": 10259 };

/** Returns what makes the kubelet try to register, which a real one does until it first succeeds and never after. */
export function attachNodeDaemons(host, network) {
  const run = (snap, port, onStart = (_flags) => {}) =>
    host.systemd.attach(`snap.${snap}.daemon`, {
      start() {
        const flags = readFlags(host, snap);
        if (!flags) return;
        refuseUnknownFlag(flags);
        onStart(flags);
        const { "tls-cert-file": cert, "tls-private-key-file": key } = flags;
        const handle = () => json(200, {});
        network.listen(host, port, key ? following(host, { cert, key }, handle) : { handle });
      },
      stop: () => network.close(host, port),
    });
  for (const [snap, port] of Object.entries(HEALTH_PORTS)) run(snap, port);

  let registration;
  run("kubelet", 10248, (flags) => {
    const status = { addresses: flags["node-ip"].split(","), conditions: [{ type: "Ready", status: "True" }] };
    const spec = {
      taints: host.disk.read(flags.config).includes("Taints") ? readYaml(host, flags.config).registerWithTaints : [],
    };
    registration = bearer(readKubeconfig(host, flags.kubeconfig), "POST", NODES, {
      metadata: { name: flags["hostname-override"] },
      spec,
      status,
    });
  });

  host.systemd.attach("cdk.api-failover.service", {
    start() {
      const { listen, servers } = readSettings(host, "api-failover");
      network.listen(host, listen.port, {
        forward: () => servers.map((server) => network.dial(host, server)).find(Boolean),
      });
    },
    stop: () => network.close(host, 16443),
  });

  return function register() {
    if (!registration || !host.isOn || !host.systemd.isActive("snap.kubelet.daemon")) return;
    if ([201, 409].includes(network.attempt(host, registration)?.status)) registration = undefined;
  };
}
