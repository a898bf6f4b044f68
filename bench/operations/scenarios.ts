import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { controller } from "../../lab/src/client/controller.ts";
import { BALANCER, CONTROL_PLANE, EASYRSA, ETCD, NETWORK_ETCD, WORKER } from "../../lab/src/names.ts";
import { juju, kubectl, labctl, runAction, unitsOf, untilActive, untilSettled } from "../lab.ts";
import { MORE_WORKERS, NEW_VERSION, OLD_VERSION, restarts } from "./cluster.ts";
import type { Traffic } from "./traffic.ts";

export interface Scenario {
  /** Unmeasured. */
  prepare?(): Promise<void>;
  /** Throws unless the operation took effect. After a power cut, resolves to when that began. */
  run(traffic: Traffic): Promise<number | undefined>;
  /** For how long after a power cut requests may fail. Otherwise none may, and no pod may restart. */
  readonly graceSeconds?: number;
  /** Selects the pods that may not restart, if that is not all. */
  readonly spared?: string;
}

const LEADER = [`${CONTROL_PLANE}/leader`];
const idsOf = async (app: string) => (await unitsOf(app)).map(({ id }) => id);

async function configure(app: string, ...settings: string[]): Promise<void> {
  await juju("config", app, ...settings);
  await untilActive();
}

/** What a script prints on each unit of these applications. */
async function survey(apps: readonly string[], script: string): Promise<string[]> {
  const lines = [];
  for (const app of apps)
    for (const unit of await idsOf(app)) lines.push(await juju("exec", "--unit", unit, "--", script));
  return lines;
}

/** Runs an operation, and checks that it changed each of the values that `read` gives. */
const changing =
  (read: () => Promise<string[]>, operate: (traffic: Traffic) => Promise<unknown>) => async (traffic: Traffic) => {
    const before = await read();
    await operate(traffic);
    await untilActive();
    assert.equal((await read()).filter((value) => before.includes(value)).length, 0, "Something stayed as it was");
    return undefined;
  };

const served = (field: string, port: number) =>
  `openssl s_client -connect 127.0.0.1:${port} </dev/null 2>/dev/null | openssl x509 -noout ${field}`;

const servedEverywhere = (field: string) => async () => [
  ...(await survey([CONTROL_PLANE, BALANCER], served(field, 6443))),
  ...(await survey([WORKER], served(field, 10250))),
];

const ETCDCTL = ". /root/.bash_aliases; etcd.etcdctl --endpoints=https://127.0.0.1:2379";

/** The worst member to lose. */
async function raftLeader(): Promise<string> {
  const rows = await survey([ETCD], `${ETCDCTL} endpoint status`);
  // The columns differ between series, but the first that is true or false says whether it leads.
  const leader = (await idsOf(ETCD))[rows.findIndex((row) => /\b(true|false)\b/.exec(row)?.[1] === "true")];
  assert(leader, "etcd has no leader");
  return leader;
}

/** The machine stays off for half a minute longer than requests may fail, and its return is measured too. */
const powerCut = (graceSeconds: number, choose: () => Promise<string>): Scenario => ({
  graceSeconds,
  async run() {
    const unit = await choose();
    const cutAt = Date.now();
    await labctl("power-off", unit);
    await sleep((graceSeconds + 30) * 1000);
    await labctl("power-on", unit);
    await untilActive();
    return cutAt;
  },
});

const NODES = [CONTROL_PLANE, WORKER, MORE_WORKERS];
const CATALOGUE = "/opt/lab/store/catalogue";
const nodeFields = async (field: string) =>
  (await kubectl("get", "nodes", `--output=jsonpath={..${field}}`)).split(" ");

/** Has the machine's store offer a kubelet that exits. */
const BREAK_KUBELET = `set -e; cd $(mktemp -d); mkdir -p s/bin; cp -r /snap/kubelet/current/meta s; rm s/meta/store-revision
  sed -i 's/^version:.*/version: ${NEW_VERSION}.99/' s/meta/snap.yaml
  printf '#!/bin/sh\\necho Error: a broken build >&2\\nexit 1\\n' | tee s/bin/daemon >s/bin/kubelet; chmod 755 s s/bin/*
  mksquashfs s broken.snap -quiet -no-progress
  awk -v file=$PWD/broken.snap '$1 == "kubelet" && $3 ~ /^${NEW_VERSION}/ { $8 = file } 1' ${CATALOGUE} >catalogue
  mount --bind catalogue ${CATALOGUE}`;

async function expectNodesOn(version: string): Promise<void> {
  for (const each of await nodeFields("kubeletVersion")) assert(each.startsWith(`v${version}.`), `A node runs ${each}`);
  assert.deepEqual(await nodeFields("unschedulable"), [""]);
  await kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=0");
}

async function upgradeCluster(): Promise<void> {
  await juju("config", CONTROL_PLANE, `channel=${NEW_VERSION}/stable`);
  await runAction(LEADER, "upgrade-cluster");
}

/** These drain nodes, which evicts every pod but a DaemonSet's. */
const FLEET: Readonly<Record<string, Scenario>> = {
  "broken-kubelet": {
    spared: "app=bystander",
    prepare: async () => void (await survey(NODES, BREAK_KUBELET)),
    async run() {
      const earlier = (await restarts()).length;
      await upgradeCluster();
      await untilSettled();
      assert.match((await controller.unit(`${CONTROL_PLANE}/leader`)).status.message, /stopped at|a broken build/);
      const tried = (await restarts()).slice(earlier).filter((line) => line.includes("snap.kubelet.daemon"));
      assert.equal(new Set(tried.map((line) => line.split(" ")[0])).size, 1);
      await configure(CONTROL_PLANE, `channel=${OLD_VERSION}/stable`);
      await expectNodesOn(OLD_VERSION);
      await survey(NODES, `umount ${CATALOGUE}`);
      return undefined;
    },
  },

  upgrade: {
    spared: "app=bystander",
    async run() {
      await upgradeCluster();
      await untilActive();
      await expectNodesOn(NEW_VERSION);
      return undefined;
    },
  },

  "reboot-nodes": {
    spared: "app=none",
    run: changing(
      () => nodeFields("bootID"),
      () => runAction(LEADER, "reboot-nodes"),
    ),
  },
};

export const SCENARIOS: Readonly<Record<string, Scenario>> = {
  ...FLEET,

  "api-extra-args": {
    run: changing(
      () =>
        survey([CONTROL_PLANE], "tr '\\0' '\\n' </proc/$(pidof kube-apiserver)/cmdline | grep event-ttl || echo none"),
      () => juju("config", CONTROL_PLANE, `api-extra-args=event-ttl=${3600 + Math.round(process.uptime())}s`),
    ),
  },

  "bad-flag": {
    async run() {
      const good = (await juju("config", CONTROL_PLANE, "api-extra-args")).trim();
      const earlier = (await restarts()).length;
      await juju("config", CONTROL_PLANE, "api-extra-args=no-such-flag=1");
      await untilSettled();
      const blocked = (await unitsOf(CONTROL_PLANE)).filter(({ status }) => status.status === "blocked");
      assert.deepEqual(
        blocked.map(({ status }) => status.message.includes("--no-such-flag")),
        [true],
      );
      await configure(CONTROL_PLANE, `api-extra-args=${good}`);
      const touched = new Set(
        (await restarts()).slice(earlier).flatMap((line) => (line.includes("snap.kube") ? line.split(" ", 1) : [])),
      );
      assert.deepEqual(
        [...touched],
        blocked.map(({ id }) => id),
      );
      return undefined;
    },
  },

  "renew-certificates": {
    run: changing(servedEverywhere("-serial"), () => runAction([`${EASYRSA}/leader`], "renew-certificates")),
  },

  "rotate-tokens": {
    run: changing(
      () => survey([CONTROL_PLANE, WORKER], "grep token: /root/cdk/kubeconfig | sha256sum"),
      () => runAction(LEADER, "rotate-tokens"),
    ),
  },

  "rotate-signing-key": {
    run: changing(
      async () => (await kubectl("create", "token", "default")).split(".", 1),
      () => runAction(LEADER, "rotate-signing-key"),
    ),
  },

  "rotate-encryption-key": {
    async prepare() {
      await kubectl("delete", "secret", "probe", "--ignore-not-found");
      await kubectl("create", "secret", "generic", "probe", "--from-literal=key=value");
    },
    run: changing(
      () => survey([ETCD], `${ETCDCTL} get /registry/secrets/default/probe | grep -ao 'k8s:enc:[^:]*:v1:[^:]*:'`),
      () => runAction(LEADER, "rotate-encryption-key"),
    ),
  },

  "replace-etcd": {
    run: changing(
      () => survey([CONTROL_PLANE], "tr '\\0' '\\n' </proc/$(pidof kube-apiserver)/cmdline | grep etcd-servers"),
      async () => {
        await juju("add-unit", ETCD);
        await untilActive();
        await juju("remove-unit", await raftLeader(), "--no-prompt");
      },
    ),
  },

  "rotate-ca": {
    run: changing(servedEverywhere("-issuer"), async (traffic) => {
      const { ca = "" } = await runAction([`${EASYRSA}/leader`], "rotate-ca");
      traffic.trust(ca);
    }),
  },

  "stop-ending-tls": {
    prepare: () => configure(BALANCER, "tls-passthrough=false"),
    run: changing(
      () => survey([BALANCER], "grep -c ssl_certificate /etc/nginx/nginx.conf || true"),
      () => juju("config", BALANCER, "--reset=tls-passthrough"),
    ),
  },

  "rotate-etcd-ca": {
    run: changing(
      () => survey([ETCD], served("-issuer", 2379)),
      () => runAction([`${ETCD}/leader`], "rotate-ca"),
    ),
  },

  "power-cut-control-plane": powerCut(10, async () => (await controller.unit(`${CONTROL_PLANE}/leader`)).id),
  "power-cut-etcd": powerCut(45, raftLeader),
};

const refreshOf = (app: string): Scenario => ({
  run: changing(
    () => survey([app], "sha256sum lib/charm.cjs"),
    () => juju("refresh", app, `--path=./dist/${app}.charm`),
  ),
});

/** From the last release to the state of a new deployment, in this order. */
export const REFRESH: Readonly<Record<string, Scenario>> = {
  "refresh-easyrsa": refreshOf(EASYRSA),
  "refresh-etcd": refreshOf(ETCD),
  "refresh-control-plane": refreshOf(CONTROL_PLANE),
  "refresh-worker": refreshOf(WORKER),
  // With the last application, easyrsa replaces its root. The client goes on trusting the old one alone, as a pod does.
  "refresh-balancer": { run: changing(servedEverywhere("-issuer"), refreshOf(BALANCER).run) },
  "move-pod-network": {
    async prepare() {
      const machines = (await unitsOf(CONTROL_PLANE)).map(({ machine }) => machine);
      await juju("deploy", "./dist/etcd.charm", NETWORK_ETCD, "-n", `${machines.length}`, "--to", machines.join(","));
      await juju("integrate", `${ETCD}:pod-network`, `${NETWORK_ETCD}:db`);
      await untilActive();
    },
    run: changing(
      () => survey([ETCD], served("-issuer", 2379)),
      () => runAction([`${ETCD}/leader`], "move-pod-network"),
    ),
  },
};
