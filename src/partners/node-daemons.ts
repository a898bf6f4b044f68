import type { FailoverSettings } from "../charms/kubernetes-worker/failover/proxy.ts";
import type { HttpRequest } from "../machine/host.ts";
import { installedSnap } from "../machine/snaps.ts";
import { isWildcard } from "../net/address.ts";
import type { FakeDaemon, FakeHost } from "../testing/index.ts";
import { bearer } from "./bearer.ts";
import type { Daemons } from "./daemons.ts";
import { json } from "./network.ts";
import { NODES } from "./objects.ts";
import {
  type Flags,
  following,
  readFlags,
  readKubeconfig,
  readSettings,
  readYaml,
  refuseUnknownFlag,
  requiredFlag,
} from "./reading.ts";
import { required } from "./required.ts";

/** Stands for a release whose daemons crash. */
export const FATAL_KUBERNETES = "1.35.66";

const KUBELET = "snap.kubelet.daemon";
const RUNTIME = "containerd.service";

/** How long a kubelet answers before it starts its managers, and meets their checkpoints. */
const MANAGERS_START_MS = 1000;

/** As much of the kubelet's and kube-proxy's configuration files as the fakes read. */
interface Config {
  readonly healthzBindAddress?: string;
  readonly healthzPort?: number;
  readonly registerWithTaints?: readonly unknown[];
  readonly cpuManagerPolicy?: string;
  readonly reservedSystemCPUs?: string;
  readonly memoryManagerPolicy?: string;
  readonly reservedMemory?: unknown;
}

/** One run of a kubelet. */
interface Kubelet {
  readonly name: string | undefined;
  readonly startedMs: number;
  readonly nodeInfo: object;
  /** What it will exit with once its managers start. */
  readonly doom: string | undefined;
  /** Until it has succeeded. */
  registration: HttpRequest | undefined;
  /** The last Ready condition, as JSON. */
  reported?: string;
}

/** What each manager's checkpoint holds only under. */
const CHECKPOINTS = {
  cpu: (flags: Flags, config: Config) => ({
    policyName: flags["cpu-manager-policy"] ?? config.cpuManagerPolicy ?? "none",
    reserved: flags["reserved-cpus"] ?? config.reservedSystemCPUs,
  }),
  memory: (flags: Flags, config: Config) => ({
    policyName: flags["memory-manager-policy"] ?? config.memoryManagerPolicy ?? "None",
    reserved: flags["reserved-memory"] ?? config.reservedMemory,
  }),
};

/** Writes the checkpoints that are missing. Returns the kubelet's last words, if it cannot start on the others. */
function loadCheckpoints(host: FakeHost, flags: Flags, config: Config): string | undefined {
  for (const [manager, premiseOf] of Object.entries(CHECKPOINTS)) {
    const path = `${flags["root-dir"] ?? "/var/lib/kubelet"}/${manager}_manager_state`;
    const { policyName, reserved } = premiseOf(flags, config);
    const content = JSON.stringify({ policyName, reserved: /none/i.test(policyName) ? undefined : reserved });
    if (!host.disk.stat(path)) host.disk.write(path, content);
    if (host.disk.read(path) !== content)
      return `E0101 "Failed to start ContainerManager" err="start ${manager} manager error: could not restore state from checkpoint"`;
  }
  return flags["kube-reserved"]?.includes("Ti")
    ? 'E0101 "Failed to start ContainerManager" err="invalid Node Allocatable configuration"'
    : undefined;
}

/** The Ready condition that a kubelet would report now. `sinceMs` is when it last had cause to think again. */
function readiness(host: FakeHost, { needsPodNetwork, readyAfterMs, isUnready }: Daemons, sinceMs: number) {
  const unready = (message: string) => ({ type: "Ready", status: "False", message });
  if (isUnready(host)) return unready("PLEG is not healthy");
  if (!host.systemd.isActive(RUNTIME)) return unready("container runtime is down");
  if (needsPodNetwork && !host.disk.list("/etc/cni/net.d").some((name) => host.disk.stat(`/etc/cni/net.d/${name}`)))
    return unready("container runtime network not ready: cni plugin not initialized");
  if (readyAfterMs && host.clock.now().getTime() < sinceMs + readyAfterMs)
    return unready("container runtime status check may not have completed yet");
  return { type: "Ready", status: "True" };
}

function refuseBadValue(host: FakeHost, { v = "0", "client-ca-file": ca }: Flags): void {
  if (!/^\d+$/.test(v)) throw new Error(`Error: invalid argument "${v}" for "-v, --v" flag`);
  if (ca && !host.disk.stat(ca)) throw new Error(`E0101 "command failed" err="open ${ca}: no such file or directory"`);
}

/** Returns what makes the kubelet talk to the API. A real one tries to register until it first succeeds, and never after. */
export function attachNodeDaemons(host: FakeHost, daemons: Daemons): () => void {
  const { network } = daemons;
  const handle = () => json(200, {});
  const versionOf = (snap: string) => required(installedSnap(host, snap), `${snap} snap`).version;
  /** `start` is given the flags and the configuration, and returns the port of the health check. */
  function run(snap: string, start: (flags: Flags, config: Config) => string | number, live?: FakeDaemon["live"]) {
    let port: number | undefined;
    host.systemd.attach(`snap.${snap}.daemon`, {
      start() {
        const flags = readFlags(host, snap);
        if (!flags) return;
        refuseUnknownFlag(flags);
        if (host.disk.read(`/snap/${snap}/current/meta/snap.yaml`)?.includes(FATAL_KUBERNETES))
          throw new Error("panic: nil pointer dereference");
        refuseBadValue(host, flags);
        if (daemons.brokenBuilds.has(`${snap} ${versionOf(snap)}`)) throw new Error("panic: a broken build");
        port = Number(start(flags, (flags.config && readYaml<Config>(host, flags.config)) || {}));
        // Looking at a daemon is what lets it exit.
        const handle = () => json(!live || host.systemd.isActive(`snap.${snap}.daemon`) ? 200 : 503, {});
        const key = flags["tls-private-key-file"];
        const listener = key
          ? following(host, { cert: requiredFlag(flags, "tls-cert-file"), key }, handle)
          : { handle };
        const address = isWildcard(flags["bind-address"] ?? "::") ? undefined : flags["bind-address"];
        network.listen(host, port, Object.assign(listener, { address }));
      },
      stop: () => network.close(host, port),
      live,
    });
  }
  run("kube-controller-manager", (flags) => flags["secure-port"] ?? 10257);
  run("kube-scheduler", (flags) => flags["secure-port"] ?? 10259);
  run("kube-proxy", (_, config) => /:(\d+)$/.exec(config.healthzBindAddress ?? "")?.[1] ?? 10256);

  host.disk.write(`/lib/systemd/system/${RUNTIME}`, "[Service]\nRestart=always\n");
  host.systemd.setEnabled(RUNTIME, true);
  host.systemd.boot();

  let kubelet: Kubelet | undefined;
  function startKubelet(flags: Flags, config: Config) {
    const name = flags["hostname-override"];
    const startedMs = host.clock.now().getTime();
    const nodeInfo = { kubeletVersion: `v${versionOf("kubelet")}` };
    const conditions = [readiness(host, daemons, startedMs)];
    const status = { addresses: requiredFlag(flags, "node-ip").split(","), nodeInfo, conditions };
    const node = { metadata: { name }, spec: { taints: config.registerWithTaints ?? [] }, status };
    const access = required(readKubeconfig(host, requiredFlag(flags, "kubeconfig")), "kubeconfig");
    const registration = bearer(access, "POST", NODES, node);
    kubelet = { name, startedMs, nodeInfo, registration, doom: loadCheckpoints(host, flags, config) };
    return flags["healthz-port"] ?? config.healthzPort ?? 10248;
  }
  run("kubelet", startKubelet, (uptimeMs) => {
    if (kubelet?.doom && uptimeMs >= MANAGERS_START_MS) throw new Error(kubelet.doom);
  });

  host.systemd.attach("cdk.api-failover.service", {
    start() {
      const { listen, health, servers } = readSettings<FailoverSettings>(host, "api-failover");
      network.listen(host, listen.port, {
        forward: () => servers.map((server) => network.dial(host, server)).find(Boolean),
      });
      if (health) network.listen(host, health.port, { handle });
    },
    stop() {
      for (const port of [16443, 16444]) network.close(host, port);
    },
  });

  return function report() {
    if (!kubelet || !host.isOn || !host.systemd.isActive(KUBELET) || kubelet.doom) return;
    if (kubelet.registration && ![201, 409].includes(network.attempt(host, kubelet.registration)?.status ?? 0)) return;
    kubelet.registration = undefined;
    // Only a change is reported, so that a test may give a Node any status by hand.
    const condition = readiness(host, daemons, kubelet.startedMs);
    const node = daemons.objects.get(`${NODES}/${kubelet.name}`);
    if (node && kubelet.reported !== JSON.stringify(condition))
      node.status = { ...node.status, nodeInfo: kubelet.nodeInfo, conditions: [condition] };
    kubelet.reported = JSON.stringify(condition);
  };
}
