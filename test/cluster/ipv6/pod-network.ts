import { expect, test } from "vitest";
import { CONTROL_PLANE, ETCD, NETWORK_ETCD, WORKER } from "../../../lab/src/names.ts";
import { HAS_RELEASE } from "../../../lab/src/release.ts";
import { httpsUrl } from "../../../src/net/url.ts";
import { etcdctl } from "../support/etcd.ts";
import { juju, kubectl, onUnit, runAction } from "../support/lab.ts";
import { addressOf, allActive, failedHooks, leaderOf, statusOf, units, unitsOf } from "../support/model.ts";

/** Where the first worker keeps a copy of the server pair that the last release sent it. */
export const SENT_PAIR = "/var/tmp/sent";

/** Leaves on a worker the pair that its pod network is given now, and resolves to that with its servers. */
async function keepOffer(name: string) {
  const worker = (await units())[`${WORKER}/0`];
  const unit = Object.keys(worker.subordinates).find((each) => each.startsWith("calico/"));
  const get = "id=$(relation-ids etcd); get() { relation-get -r $id $1 $(relation-list -r $id | head -1); }";
  const pair = `/root/${name}`;
  const script = `${get}; get client_cert >${pair}.crt; get client_key >${pair}.key; get connection_string`;
  return { pair, servers: await onUnit(unit, script) };
}

/** The ports of an application's leader that answer a worker with this pair. */
async function portsOpenTo(pair: string, app: string) {
  const address = await addressOf(await leaderOf(app));
  const curl = `curl --silent --fail --http1.1 --insecure --max-time 10 --output /dev/null --cert ${pair}.crt --key ${pair}.key`;
  const probes = [2379, 2380].map((port) => `${curl} '${httpsUrl({ address, port })}/version' && echo ${port}`);
  const script = `${probes.join("; ")}; true`;
  return (await onUnit(`${WORKER}/0`, script)).split("\n").filter(Boolean).map(Number);
}

/** For a cluster that has been refreshed from the last release, where the pod network shares Kubernetes' etcd. */
export function describePodNetworkMove() {
  test.runIf(HAS_RELEASE)(
    "the pod network moves to an etcd of its own, and no pair on a worker reaches Kubernetes'",
    async () => {
      const member = await leaderOf(ETCD);
      expect(await statusOf(member)).toMatch(/^active: .* once calico has restarted on its new pair/);
      const [own, { pair: before }] = [SENT_PAIR, await keepOffer("before")];
      expect([await portsOpenTo(own, ETCD), await portsOpenTo(before, ETCD)]).toEqual([[2379, 2380], [2379]]);
      const [, lease] = (await etcdctl(member, "lease grant 86400")).split(" ");
      await etcdctl(member, `put /coreos.com/network/subnets/a flannel --lease=${lease}`);
      await etcdctl(member, "put /calico/ipam/a calico");

      const { machine } = (await units())[(await unitsOf(CONTROL_PLANE))[0]];
      await juju("deploy", "./dist/etcd.charm", NETWORK_ETCD, "--to", machine);
      await juju("integrate", `${ETCD}:pod-network`, `${NETWORK_ETCD}:db`);
      await allActive();
      await runAction(member, "move-pod-network");
      await allActive();

      const [other, { pair: after, servers }] = [await leaderOf(NETWORK_ETCD), await keepOffer("after")];
      expect(servers).toContain(await addressOf(other));
      for (const pair of [own, before, after]) expect(await portsOpenTo(pair, ETCD)).toEqual([]);
      expect(await portsOpenTo(after, NETWORK_ETCD)).toEqual([2379]);
      expect(await etcdctl(other, "get --prefix / --print-value-only")).toBe("calico\nflannel");
      const [copy] = (await etcdctl(other, "lease list")).split("\n").slice(1);
      expect(await etcdctl(other, `lease timetolive --keys ${copy}`)).toMatch(/TTL\(8\d{4}s\).*subnets\/a/);
      expect(await statusOf(member)).toMatch("calico has moved to network-etcd: juju remove-relation calico etcd");
      expect([await kubectl("get", "--raw=/readyz"), await failedHooks()]).toEqual(["ok", []]);
    },
  );
}
