import { execFileSync } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { KUBECONFIGS } from "../../src/partners/cluster.ts";
import { readFlags, readKubeconfig, readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { addArchiveTools, archiveOf } from "../support/world/archives.ts";
import { RUNTIME, Stage } from "./stage.ts";

const SECRET_FILES = [
  ...Object.values(KUBECONFIGS),
  "/home/ubuntu/.kube/config",
  "/root/cdk/server.key",
  "/root/cdk/client.key",
];
const SERVICES = ["snap.kubelet.daemon", "snap.kube-proxy.daemon"];

const stage = new Stage();
let cp;
beforeAll(async () => {
  cp = await stage.controlPlane();
});

const join = (name, machine = {}) => stage.worker(cp, name, machine);

describe("a running worker", () => {
  let w;
  let healthy;
  beforeAll(async () => {
    w = await join("w/0");
    healthy = w.state;
  });
  const recover = () => w.fire(on.configChanged(), { config: {}, ...healthy });
  const labels = () => stage.daemons.objects.get("/api/v1/nodes/host-3").metadata.labels;

  test("keeps its secrets private, and configures its daemons and its subordinates", () => {
    expect(w.modesOf(SECRET_FILES)).toEqual(Object.fromEntries(SECRET_FILES.map((path) => [path, 0o600])));
    expect(readFlags(w.host, "kubelet")).toMatchObject({ "hostname-override": "host-3", "node-ip": "10.0.0.3" });
    expect(readYaml(w.host, "/root/cdk/kubeproxy/config.yaml").clusterCIDR).toBe("192.168.0.0/16");
    expect(w.host.disk.readLink("/etc/cni/net.d/01-default.conflist")).toBe("10-calico.conflist");
    expect(w.relation("cni").localUnitData["kubeconfig-hash"]).toBe("present");
  });

  test.each([
    ["certificates", "easyrsa"],
    ["kube-control", "kubernetes-control-plane"],
    ["container-runtime", "containerd"],
    ["cni", "calico"],
  ])("names the cure for a missing %s relation, and restarts nothing", async (endpoint, partner) => {
    w.unrelate(endpoint);
    expect((await w.fire()).restarts).toEqual([]);
    expect(w.status).toBe(`blocked: Missing ${endpoint} relation: juju integrate w:${endpoint} ${partner}`);
    await recover();
  });

  test("escapes a flag so that the snap's shell hands it over as it is", async () => {
    const socket = 'unix:///run/a b/$(echo c)`echo d`"e"\\f<g';
    w.relate({ ...RUNTIME, remoteUnits: { "containerd/0": { socket: JSON.stringify(socket) } } });
    await w.fire();
    const script = `printf '%s\\n' ${w.host.disk.read("/var/snap/kubelet/current/args")}`;
    expect(execFileSync("bash", ["-c", script], { encoding: "utf8" }).split("\n")).toContain(
      `--container-runtime-endpoint=${socket}`,
    );
    await recover();
  });

  test("labels follow the option, spare those of others, and outlast a bad value", async () => {
    const fixed = { "juju-application": "w", "juju-charm": "kubernetes-worker" };
    Object.assign(labels(), { theirs: "1", unwanted: "1" });
    await w.configure({ labels: "a=1 example.com/b= unwanted-" });
    expect(labels()).toEqual({ ...fixed, theirs: "1", a: "1", "example.com/b": "" });
    await w.configure({ labels: "a=2" });
    await w.configure({ labels: "a=3 oops" });
    expect(w.status).toMatch(/^blocked: Invalid option labels: "oops" is not a label/);
    expect(labels()).toEqual({ ...fixed, theirs: "1", a: "2" });
    await recover();
  });

  test("registers again when its Node is deleted, and is not active until then", async () => {
    const { api, objects } = stage.daemons;
    objects.delete("/api/v1/nodes/host-3");
    api.isDown = true;
    await w.fire();
    api.isDown = false;
    expect(w.status).toMatch(/^waiting: Waiting for the API server/);
    await w.fire();
    expect([w.status, labels()["juju-application"]]).toEqual(["active: Ready", "w"]);
  });

  test("on a virtual machine sets kernel parameters", async () => {
    await w.configure({ sysctl: "{vm.swappiness: 10}" });
    const read = (path) => w.host.disk.read(`/proc/sys/${path}`).trim();
    expect([read("vm/swappiness"), read("vm/overcommit_memory")]).toEqual(["10", "1"]);
    expect(readYaml(w.host, "/root/cdk/kubeproxy/config.yaml").conntrack).toBeUndefined();
    await recover();
  });

  test("refuses a kernel parameter on which the kubelet would not start again", async () => {
    await w.configure({ sysctl: "{vm.swappiness: 10}" });
    expect((await w.configure({ sysctl: "{vm/overcommit_memory: 0}" })).writes).toEqual([]);
    expect(w.status).toBe("blocked: Invalid option sysctl: the kubelet starts only with vm.overcommit_memory: 1");
    await recover();
  });

  test("keeps the endpoint and the tokens that work, among the stale copies of Python control planes", async () => {
    const current = w.relation("kube-control").remoteUnits["cp/0"];
    const before = Object.values(KUBECONFIGS).map((path) => readKubeconfig(w.host, path));
    const stale = {
      ...current,
      creds: current.creds.replaceAll("::", "::old"),
      "api-endpoints": '["https://10.0.0.0:6443"]',
    };
    for (const copies of [
      [stale, current],
      [current, stale],
    ]) {
      w.host.disk.remove(KUBECONFIGS.kubelet);
      w.relate({ endpoint: "kube-control", remoteUnits: { "cp/0": copies[0], "cp/1": copies[1] } });
      await w.fire();
      expect(w.status).toBe("active: Ready");
      expect(Object.values(KUBECONFIGS).map((path) => readKubeconfig(w.host, path))).toEqual(before);
    }

    const staler = { ...stale, creds: current.creds.replaceAll("::", "::older") };
    w.relate({ endpoint: "kube-control", remoteUnits: { "cp/0": stale, "cp/1": staler } });
    expect((await w.fire()).writes).toEqual([]);
    expect(w.status).toBe("waiting: Waiting for an API server to accept this unit's tokens");
    await recover();
  });

  test("waits for a Python control plane to learn of a new token", async () => {
    const { host } = w;
    const learnsAt = host.clock.now().getTime() + 100_000;
    const isEarly = () => host.clock.now().getTime() < learnsAt;
    host.onRequest(({ url }) => (url.includes(":6443") && isEarly() ? { status: 401, body: "{}" } : undefined));
    host.disk.remove(KUBECONFIGS.kubelet);
    await w.fire();
    expect([w.status, isEarly()]).toEqual(["active: Ready", false]);
  });

  test("follows a channel within a minor version, and holds any other back", async () => {
    await w.configure({ channel: "1.35/edge" });
    expect([w.status, w.state.workloadVersion]).toEqual(["active: Ready", "1.35.1"]);

    expect((await w.configure({ channel: "1.99" })).restarts).toEqual([]);
    expect(w.status).toBe("blocked: The kubectl snap has no channel 1.99/stable: correct the channel option");
    await expect(w.fire(on.action("upgrade"))).rejects.toThrow("has no channel 1.99/stable");

    expect((await w.configure({ channel: "1.34" })).restarts).toEqual([]);
    expect(w.status).toBe("blocked: Needs manual upgrade from 1.35.1 to 1.34.3: juju run w/0 upgrade");
    expect((await w.fire(on.action("upgrade"))).results).toEqual({ result: "Upgraded to 1.34.3" });
    expect([w.status, w.state.workloadVersion]).toEqual(["active: Ready", "1.34.3"]);
  });

  test("leaves no daemon and no secret on the machine, however often it is stopped", async () => {
    await w.fire(on.stop(), { relations: [] });
    await w.fire(on.stop());
    expect(SERVICES.filter((name) => w.host.systemd.isActive(name) || w.host.systemd.isEnabled(name))).toEqual([]);
    expect(SECRET_FILES.filter((path) => w.host.disk.stat(path))).toEqual([]);
  });
});

test("in a container, kernel parameters are masked and not set, also after a reboot", async () => {
  const { host } = await join("w/1", { container: true });
  expect(host.effects.filter(({ argv }) => argv?.[0] === "sysctl")).toEqual([]);
  expect(readYaml(host, "/root/cdk/kubeproxy/config.yaml").conntrack).toEqual({ maxPerCore: 0 });
  host.powerOff();
  host.powerOn();
  expect(host.disk.read("/proc/sys/kernel/panic")).toBe("10\n");
});

test("IPv6 kernel parameters are set only where the kernel has IPv6, since sysctl fails on them elsewhere", async () => {
  const w = await join("w/4");
  const settings = () => w.host.disk.read("/etc/sysctl.d/50-kubernetes-charm.conf");
  expect(settings()).toContain("net.ipv4.neigh.");
  expect(settings()).not.toContain("net.ipv6.");

  w.host.disk.write("/proc/net/if_inet6", "");
  await w.fire();
  expect(settings()).toContain("net.ipv6.neigh.");
});

test("CNI plugins come from the package, until a resource is attached that unpacks", async () => {
  const w = stage.newWorker("w/2");
  const { disk } = w.host;
  await w.fire(on.install());
  expect(disk.read("/opt/cni/bin/loopback")).toBe("");

  addArchiveTools(w.host);
  await w.fire(on.upgradeCharm(), { resources: { "cni-plugins": "rubbish" } });
  expect(w.status).toMatch(/^blocked: .*cni-plugins.*does not look like a tar archive/);
  expect(disk.read("/opt/cni/bin/loopback")).toBe("");

  await w.fire(on.upgradeCharm(), { resources: { "cni-plugins": archiveOf({ loopback: "attached" }) } });
  expect([disk.read("/opt/cni/bin/loopback"), disk.stat("/opt/cni/bin/loopback").mode]).toEqual(["attached", 0o755]);
  expect(disk.read("/usr/lib/cni/loopback")).toBe("");
  expect((await w.fire()).commands).toEqual([]);
});
