/** What the Python easyrsa charm leaves on a unit that serves one worker. */
import { easyrsa } from "../../src/charms/easyrsa/charm.ts";
import { FakeHost, Harness, on } from "../../src/testing/index.ts";
import { addArchiveTools } from "../support/world/archives.ts";
import { easyRsaAuthority } from "../unit/pki/easyrsa.ts";

export const CHARM_DIR = "/var/lib/juju/agents/unit-easyrsa-0/charm";
export const PKI = `${CHARM_DIR}/EasyRSA/pki`;

export const REQUEST = {
  unit_name: "w_0",
  common_name: "10.0.0.20",
  sans: '["10.0.0.20", "Node"]',
  cert_requests: '{"vip": {"sans": []}}',
  client_cert_requests: '{"system:kubelet": {"sans": null}}',
};

export async function pythonState(keyId) {
  const { root, client, sign } = await easyRsaAuthority(keyId);
  const issued = {
    client,
    "10.0.0.20": await sign("10.0.0.20", ["10.0.0.20", "node"]),
    vip: await sign("vip", ["vip"]),
    "system:kubelet": await sign("system:kubelet"),
  };
  const pki = { "ca.crt": root.cert, "private/ca.key": root.key, serial: "07\n", "index.txt": "V\n" };
  for (const [name, { cert, key }] of Object.entries(issued))
    Object.assign(pki, { [`issued/${name}.crt`]: cert, [`private/${name}.key`]: key });
  const byName = (name) => JSON.stringify({ [name]: issued[name] }).replace(/"(,|:)(?=["{])/g, '"$1 ');
  return {
    root,
    pki,
    settings: {
      certificate_authority: root.cert,
      certificate_authority_key: root.key,
      certificate_authority_serial: "01\n",
      client_certificate: client.cert,
      client_key: client.key,
    },
    bag: {
      ca: root.cert,
      "client.cert": client.cert,
      "client.key": client.key,
      "w_0.server.cert": issued["10.0.0.20"].cert,
      "w_0.server.key": issued["10.0.0.20"].key,
      "w_0.processed_requests": byName("vip"),
      "w_0.processed_client_requests": byName("system:kubelet"),
    },
  };
}

export function leavePythonFiles({ disk }, pki, charmDir = CHARM_DIR) {
  disk.write(`${charmDir}/.unit-state.db`, "SQLite");
  disk.link(`${charmDir}/EasyRSA-3.0.8`, `${charmDir}/EasyRSA`);
  disk.makeDirectory(`${charmDir}/EasyRSA-3.0.8/pki/private`);
  for (const [name, text] of Object.entries(pki)) disk.write(`${charmDir}/EasyRSA/pki/${name}`, text);
}

/** A leader whose state carries over. With `pki`, it has run Python. */
export function authorityUnit({ root: _, pki, settings = {}, bag = {}, ...state } = {}) {
  const host = addArchiveTools(new FakeHost());
  host.disk.makeDirectory("/home/ubuntu");
  host.disk.chown("/home/ubuntu", 1000, 1000);
  if (pki) leavePythonFiles(host, pki);
  const harness = new Harness(easyrsa, { host });
  const relations = [{ endpoint: "client", remoteUnits: { "w/0": REQUEST }, localUnitData: bag }];
  return {
    host,
    state: { leader: true, leaderSettings: settings, relations, ...state },
    async fire(event = on.updateStatus(), changes = {}) {
      const result = await harness.run(event, { ...this.state, ...changes });
      this.state = result.state;
      return result;
    },
    run(action, params) {
      return this.fire(on.action(action, params));
    },
    get bag() {
      return this.state.relations[0].localUnitData;
    },
    get authority() {
      return this.state.secrets.find(({ label }) => label === "certificate-authority")?.content;
    },
  };
}
