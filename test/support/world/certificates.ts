import { TLS_DIRECTORY as ETCD } from "../../../src/charms/etcd/paths.ts";
import { TLS_DIRECTORY as BALANCER } from "../../../src/charms/kubeapi-load-balancer/nginx/config.ts";
import { ETCD_TLS } from "../../../src/charms/kubernetes-control-plane/paths.ts";
import { CDK } from "../../../src/kubernetes/paths.ts";
import { loadIdentity } from "../../../src/pki/store.ts";

/** Every pair on a unit's disk, each with the roots beside it. */
export function holdingsOf({ model }, unit) {
  const [app] = unit.split("/");
  if (app === "ca") return [];
  const { disk } = model.host(unit);
  const { ca, server, client } = loadIdentity(disk, { etcd: ETCD, lb: BALANCER }[app] ?? CDK);
  const [etcdCa, cert, key] = ["ca", "cert", "key"].map((part) => disk.read(`${ETCD_TLS}/client-${part}.pem`));
  return [{ ca, pair: server }, { ca, pair: client }, ...(app === "cp" ? [{ ca: etcdCa, pair: { cert, key } }] : [])];
}
