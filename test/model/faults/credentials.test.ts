import { expect } from "vitest";
import { KUBECONFIGS } from "../../../src/partners/cluster.ts";
import { SECRETS } from "../../../src/partners/objects.ts";
import { calico } from "../../../src/partners/subordinates.ts";
import { consult, runMend, testFaults } from "../../support/mend.ts";
import { accepted, act, allActive, expectJoined, kubeconfigsOf, tokensOf, up, writeBag } from "../support.ts";

async function setUp() {
  const cluster = await up({ cp: 2, w: 2, cni: true });
  cluster.model.setLeader("cp/0");
  await allActive(cluster);
  return cluster;
}

function write(cluster, unit, endpoint, setting) {
  const [{ id }] = cluster.model.view.relations(`cp:${endpoint}`);
  return writeBag(cluster, unit, id, setting);
}

const STORE_KEYS = "/root/cdk/auth-webhook/store-keys.json";
const ringOf = ({ model }) => model.view.secrets().find(({ label }) => label === "token-store-keys");
let ring;
function storeRing(cluster, content) {
  const fields = Object.entries(content).map(([name, value]) => `${name}=${value}`);
  return runMend(cluster, `juju exec --unit cp/0 -- secret-set ${ringOf(cluster).uri} ${fields.join(" ")}`);
}

const secretOf = (cluster, owner, user) =>
  `${SECRETS}/${tokensOf(cluster, owner).find((token) => user.test(token.user)).name}`;

const ownTokensWork = (unit) => (cluster) =>
  expect(accepted(cluster, kubeconfigsOf(cluster, unit))).toEqual([true, true, true]);

/** A row for which `doctor` shows the one fault, and neither its status again nor its consequences. */
const shownOnce = (row) => ({
  ...row,
  async byHand(cluster, fault) {
    const unit = cluster.model.trace.at(-1).unit;
    expect((await consult(cluster, unit)).faults).toEqual([fault]);
    expect(fault).toHaveProperty("mend");
  },
});

testFaults(setUp, {
  "a worker has lost its kube-control relation": shownOnce({
    unit: "w/0",
    provoke: ({ model }) => model.removeRelation("w:kube-control", "cp:kube-control"),
    cause: /^Missing kube-control relation/,
    code: "missing-relation",
    recovered: (cluster) => expectJoined(cluster, "w/0"),
  }),

  "the leader's answers on kube-control are gone": shownOnce({
    unit: "w/0",
    provoke: (cluster) => write(cluster, "cp/0", "kube-control", "--app creds="),
    status: /^waiting: Waiting for credentials from cp/,
    cause: /the leader of cp has not answered for system:node:/,
    code: "unanswered",
  }),

  "the leader's answers on tokens are gone": shownOnce({
    unit: "w/0",
    provoke: (cluster) => write(cluster, "cp/0", "tokens", "--app tokens="),
    status: /^waiting: Waiting for the token of system:cos:/,
    cause: /the leader of cp has not answered for system:cos:/,
    code: "unanswered",
  }),

  "the leader's API endpoints are gone": shownOnce({
    unit: "w/0",
    provoke: (cluster) => write(cluster, "cp/0", "kube-control", "--app api-endpoints="),
    cause: /^cp has published no usable API endpoint/,
    code: "unanswered",
  }),

  "a worker has another's node name": shownOnce({
    provoke: (cluster) => cluster.addUnit("w", { hostname: cluster.nodeNameOf("w/0") }),
    status: /^blocked: Refused on kube-control/,
    cause: /and w\/0 have one node name/,
    code: "name-clash",
    recovered: (cluster) => expect([cluster.unitsOf("w"), cluster.troubles]).toEqual([["w/0", "w/1"], {}]),
  }),

  "a control plane has a worker's node name": shownOnce({
    provoke: (cluster) => cluster.addUnit("cp", { hostname: cluster.nodeNameOf("w/0") }),
    status: /^blocked: No token for this unit/,
    cause: /user system:node:\S+ belongs to w\/0/,
    code: "name-clash",
    recovered: (cluster) => expectJoined(cluster, "w/0"),
  }),

  "a worker has another's request id": shownOnce({
    unit: "w/1",
    provoke(cluster) {
      const { request_id } = cluster.bags("cp:kube-control").w.unitData["w/0"];
      return write(cluster, "w/1", "kube-control", `request_id=${request_id}`);
    },
    cause: /^w\/1 and w\/0 have one request id/,
    code: "request-id-clash",
    recovered: (cluster) => expectJoined(cluster, "w/1"),
  }),

  "a kubelet's token has been deleted from the store": shownOnce({
    unit: "w/0",
    provoke: (cluster) => cluster.daemons.objects.delete(secretOf(cluster, "w/0", /^system:node:/)),
    cause: /^The token that cp gives for system:node:\S+ is refused/,
    code: "token-refused",
    recovered: (cluster) => expectJoined(cluster, "w/0"),
  }),

  "another kind of Secret has the name of a token": shownOnce({
    unit: "cp/1",
    provoke({ model, daemons }) {
      const path = secretOf({ daemons }, "cp/1", /^system:cos:/);
      const name = path.split("/").at(-1);
      daemons.objects.set(path, { type: "Opaque", metadata: { name }, data: {} });
      model.host("cp/1").onCommand("kubectl", (args) => {
        expect(args.slice(-3)).toEqual(["delete", "secret", name]);
        daemons.objects.delete(path);
        return "";
      });
    },
    cause: /is not the token that it should be/,
    code: "token-name-taken",
  }),

  "the default pod network is not related": shownOnce({
    unit: "w/0",
    provoke(cluster) {
      cluster.model.deploy(calico, { name: "other" });
      cluster.integrate("cp:cni", "other");
      cluster.model.configure("cp", { "default-cni": "other" });
    },
    cause: /default-cni is other, which is not related on cni/,
    code: "missing-relation",
  }),

  "a control plane's own token has been deleted from the store": {
    unit: "cp/1",
    provoke: (cluster) => cluster.daemons.objects.delete(secretOf(cluster, "cp/1", /^juju:proxy:/)),
    mendsItself: true,
    recovered: ownTokensWork("cp/1"),
  },

  "a unit that is off holds a new signing key up": {
    unit: "cp/0",
    async provoke(cluster) {
      cluster.model.powerOff(cluster.machineOf("cp/1"));
      await act(cluster, "cp/0", "rotate-signing-key");
      await cluster.settle();
    },
    status: /cp\/1/,
    cause: /cp\/1 to verify with the new signing key \(start or remove any unit that is off\)/,
    code: "unconfirmed",
    byHand: (cluster) => cluster.model.powerOn(cluster.machineOf("cp/1")),
  },

  "a unit that is off holds the token store's new key up": {
    unit: "cp/0",
    async provoke(cluster) {
      cluster.model.powerOff(cluster.machineOf("cp/1"));
      await act(cluster, "cp/0", "rotate-tokens", { unit: "w/0", admin: true });
      await cluster.settle();
    },
    cause: /cp\/1 to load the token store's keys/,
    code: "unconfirmed",
    byHand: (cluster) => cluster.model.powerOn(cluster.machineOf("cp/1")),
  },

  "the token store's keys are of a version that this charm does not know": {
    unit: "cp/0",
    provoke(cluster) {
      ring = ringOf(cluster).content;
      return storeRing(cluster, { ...ring, version: "9" });
    },
    cause: /The token-store-keys secret is damaged or from a newer charm/,
    code: "keys-damaged",
    byHand: (cluster) => storeRing(cluster, ring),
  },

  "the leader has lost the token store's keys, and its own copy": {
    unit: "cp/0",
    async provoke(cluster) {
      cluster.model.host("cp/0").disk.remove(STORE_KEYS);
      await runMend(cluster, `juju exec --unit cp/0 -- secret-remove ${ringOf(cluster).uri}`);
    },
    cause: /The token-store-keys secret is missing: put a copy/,
    code: "key-lost",
    byHand: ({ model }) => model.host("cp/0").disk.write(STORE_KEYS, model.host("cp/1").disk.read(STORE_KEYS), 0o600),
    recovered: ownTokensWork("w/0"),
  },

  "a former leader still publishes tokens": {
    unit: "cp/1",
    provoke: (cluster) => write(cluster, "cp/1", "tokens", 'tokens={"system:cos:old":"x"}'),
    mendsItself: true,
    recovered: (cluster) => expect(cluster.bags("cp:tokens").cp.unitData["cp/1"]).not.toHaveProperty("tokens"),
  },

  "a worker's kubeconfig holds another's token": {
    unit: "w/0",
    provoke({ model }) {
      model.host("w/0").disk.write(KUBECONFIGS.proxy, model.host("w/1").disk.read(KUBECONFIGS.proxy), 0o600);
    },
    mendsItself: true,
    recovered: (cluster) => expectJoined(cluster, "w/0"),
  },
});
