import { expect, test } from "vitest";
import { expectCure, testFaults } from "../../support/mend.ts";
import { act, allActive, up } from "../support.ts";

const unit = "lb/0";
const CONFIG = "/etc/nginx/nginx.conf";
const API_SERVER = "snap.kube-apiserver.daemon";

const hostOf = (cluster) => cluster.model.host(unit);

async function setUp() {
  const cluster = await up({ lb: 1, w: 0 });
  const host = hostOf(cluster);
  host.onCommand("nginx", (args) =>
    host.disk.read(args.at(-1)).includes("bogus") ? { code: 1, stderr: '[emerg] unknown directive "bogus"' } : "",
  );
  return cluster;
}

testFaults(setUp, {
  "nginx is stopped": { unit, provoke: (cluster) => hostOf(cluster).systemd.stop("nginx"), mendsItself: true },
  "nginx runs on a configuration that somebody has emptied": {
    unit,
    provoke(cluster) {
      hostOf(cluster).disk.write(CONFIG, "events {}");
      hostOf(cluster).systemd.restart("nginx");
    },
    mendsItself: true,
  },
  "nginx refuses a directive": {
    unit,
    provoke: ({ model }) => model.configure("lb", { "nginx-main-config": "bogus: on" }),
    status: /^blocked: Invalid option nginx-main-config: nginx refused its configuration/,
    cause: /unknown directive "bogus"/,
    code: "rolled-back",
  },
  "an option is out of range": {
    unit,
    provoke: ({ model }) => model.configure("lb", { proxy_read_timeout: 0 }),
    cause: /Invalid option proxy_read_timeout/,
    code: "invalid-option",
  },
  "the only backend is stopped": {
    unit,
    provoke: ({ model }) => model.host("cp/0").systemd.stop(API_SERVER),
    status: /^waiting: Waiting for a backend to answer: 10.0.0.3:6443$/,
    cause: /The backend at \S+ \(cp\/0\) does not answer/,
  },
  "the only backend's machine is off": {
    unit,
    provoke: (cluster) => cluster.model.powerOff(cluster.machineOf("cp/0")),
    cause: /does not answer.*start its machine/,
    byHand: (cluster) => cluster.model.powerOn(cluster.machineOf("cp/0")),
  },
});

test("a configuration that nginx refuses is never the file that it would boot on", async () => {
  const cluster = await setUp();
  cluster.model.configure("lb", { "nginx-main-config": "bogus: on" });
  expect((await cluster.settle()).flatMap(({ writes }) => writes)).not.toContain(CONFIG);
  expect(cluster.statusOf(unit)).toMatch(/unknown directive/);
});

test("one backend that answers is enough, and one that comes back wakes the balancer", async () => {
  const cluster = await up({ cp: 2, lb: 1, w: 0 });
  const statuses = [];
  for (const host of cluster.hostsOf("cp")) {
    host.systemd.stop(API_SERVER);
    cluster.model.fire(unit, "update-status");
    await cluster.settle();
    statuses.push(cluster.statusOf(unit).split(":")[0]);
  }
  expect(statuses).toEqual(["active", "waiting"]);
  await act(cluster, "cp/1", "reconcile");
  await allActive(cluster);
});

test("under Pacemaker, no hook starts an nginx that is stopped", async () => {
  const cluster = await setUp();
  cluster.addHacluster("lb");
  await allActive(cluster);
  const { systemd } = hostOf(cluster);
  hostOf(cluster).onCommand("crm", ([, verb]) => void (verb === "cleanup" && systemd.restart("nginx")));
  await expectCure(cluster, {
    unit,
    provoke: () => systemd.stop("nginx"),
    status: /^blocked: nginx.service is stopped, and Pacemaker has not started it/,
    cause: /Pacemaker has not started it/,
    byHand: () => expect(systemd.isActive("nginx")).toBe(false),
  });
});
