import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { seatsOf } from "../../lab/src/client/bundle-placement.ts";
import { BALANCER, CONTROL_PLANE, EASYRSA, ETCD, WORKER } from "../../lab/src/names.ts";
import { KUBELET_CONFIG } from "../../src/kubernetes/paths.ts";
import { CHARMS, KUBECONFIGS } from "../../src/partners/cluster.ts";
import { readFlags, readKubeconfig, readYaml, toAccess } from "../../src/partners/reading.ts";
import { calico, containerd } from "../../src/partners/subordinates.ts";
import { newWorld } from "../../src/partners/world.ts";
import { identify } from "../../src/pki/certificate.ts";
import { act } from "./support.ts";

const charmAt = (path) => Object.values(CHARMS).find(({ definition }) => `${definition.name}.charm` === basename(path));

describe.each([
  ["ha.yaml", (n) => `10.0.0.${n}/24`],
  ["ha-ipv6.yaml", (n) => `fd00::${n}/64`],
])("bundles/%s", (file, addressOf) => {
  const { applications, relations } = parse(readFileSync(new URL(`../../bundles/${file}`, import.meta.url), "utf8"));
  const principals = Object.entries(applications).filter(([, { num_units }]) => num_units);
  const seats = seatsOf(Object.fromEntries(principals.map(([name, app]) => [name, { to: [], ...app }])), []);
  const machines = new Map(seats.map(({ machine }) => [machine, undefined]));
  const { model, daemons } = newWorld();
  const hostsOf = (app) => model.view.units(app).flatMap(({ id }) => (model.host(id).isOn ? model.host(id) : []));
  const troubles = () => model.view.units().flatMap(({ id, status }) => (status.status === "active" ? [] : id));
  let ways;

  beforeAll(async () => {
    for (const [index, name] of [...machines.keys()].entries())
      machines.set(name, model.addMachine({ hostname: `machine-${index}`, addresses: [addressOf(index + 1)] }));
    for (const charm of [containerd, calico]) model.deploy(charm);
    for (const [name, { charm, options }] of principals) {
      const to = seats.flatMap(({ application, machine }) => (application === name ? machines.get(machine) : []));
      model.deploy(charmAt(charm), { name, units: to.length, to, config: options });
    }
    // The fake Calico keeps nothing in etcd.
    for (const ends of relations) if (!ends.includes("calico:etcd")) model.integrate(...ends);
    await model.settle();
    const config = JSON.parse((await act({ model }, `${CONTROL_PLANE}/0`, "get-kubeconfig")).kubeconfig);
    ways = config.contexts.map(({ context }) =>
      toAccess({ ...config, clusters: config.clusters.filter(({ name }) => name === context.cluster) }),
    );
  }, 120_000);

  test("comes up with no option set, and a client of each balancer talks TLS with an API server itself", () => {
    expect(troubles()).toEqual([]);
    const ofApiServers = hostsOf(CONTROL_PLANE).map(({ disk }) => identify(disk.read("/root/cdk/server.crt")));
    for (const { address } of model.view.units(BALANCER)) {
      for (const port of [443, 6443])
        expect(ofApiServers).toContain(identify(daemons.network.dial(hostsOf(WORKER)[0], { address, port }).pair.cert));
    }
  });

  test("confines pods, keeps the controllers off the network, and the daemons' settings from other users", () => {
    const [[controlPlane], [worker], [etcd]] = [CONTROL_PLANE, WORKER, ETCD].map(hostsOf);
    for (const host of [controlPlane, worker]) {
      expect(readYaml(host, KUBELET_CONFIG)).toMatchObject({ seccompDefault: true, podPidsLimit: 16_384 });
      for (const path of [KUBELET_CONFIG, "/var/snap/kubelet/current/args"])
        expect(host.disk.stat(path).mode).toBe(0o600);
    }
    for (const name of ["kube-controller-manager", "kube-scheduler"])
      expect(readFlags(controlPlane, name)).toMatchObject({ "bind-address": "127.0.0.1", profiling: "false" });
    expect(etcd.disk.stat("/var/snap/etcd/common/etcd.conf.yml").mode).toBe(0o600);
  });

  test.each([...machines.keys()])("does without the machine of %s, with no hook running", async (name) => {
    model.powerOff(machines.get(name));
    for (const host of hostsOf(WORKER)) {
      const user = daemons.whoAmI(host, readKubeconfig(host, KUBECONFIGS.kubelet));
      expect(user).toBe(`system:node:${host.hostname()}`);
    }
    expect(ways.map((way) => daemons.whoAmI(hostsOf(WORKER)[0], way))).toContain("admin");
    expect(daemons.etcd.clusters.filter(({ hasQuorum }) => !hasQuorum)).toEqual([]);
    expect(hostsOf(EASYRSA)).not.toEqual([]);

    model.powerOn(machines.get(name));
    await model.settle();
    expect(troubles()).toEqual([]);
  });

  test("takes a new worker while the leaders of easyrsa and the balancer are off, and restarts no other", async () => {
    for (const app of [EASYRSA, BALANCER]) {
      model.powerOff(model.view.unit(model.view.application(app).leader).machine);
      model.expireLease(app);
      model.elect(app);
    }
    const [unit] = model.addUnits(WORKER, { to: [model.addMachine({ hostname: "late", addresses: [addressOf(99)] })] });
    const hooks = await model.settle();
    const host = model.host(unit);
    expect(daemons.whoAmI(host, readKubeconfig(host, KUBECONFIGS.kubelet))).toBe("system:node:late");
    const others = hooks.filter((hook) => hook.unit.startsWith(WORKER) && hook.unit !== unit);
    expect(others.flatMap(({ restarts }) => restarts)).toEqual([]);
  });
});
