import * as runtime from "../interfaces/container-runtime.ts";
import { readUnitEntries } from "../interfaces/kube-control/wire.ts";
import * as cni from "../interfaces/kubernetes-cni.ts";
import * as tokens from "../interfaces/tokens.ts";
import { defineCharm, endpoint } from "../juju/index.ts";
import { ensureFile, PUBLIC } from "../machine/files.ts";
import { parseCidr } from "../net/cidr.ts";

const subordinate = (name, definition) =>
  defineCharm({ name, summary: name, description: name, subordinate: true, ...definition });

export const containerd = subordinate("containerd", {
  requires: { containerd: runtime.requirer },
  steps: [({ relations }) => relations.containerd.publishSocket("unix:///run/containerd/containerd.sock")],
});

export const calico = subordinate("calico", {
  requires: { cni: cni.requirer },
  steps: [
    async ({ host, relations }) => {
      if (!(await relations.cni.nodeFacts())) return;
      ensureFile(host.files, { path: "/etc/cni/net.d/10-calico.conflist", content: "{}", mode: PUBLIC });
      await relations.cni.publish({ cidrs: [parseCidr("192.168.0.0/16")], configFile: "10-calico.conflist" });
    },
  ],
});

export const HA_ADDRESSES = "/etc/corosync/addresses";

/** Leaves the VIPs on the disk, where the fake network looks for a holder. */
export const hacluster = subordinate("hacluster", {
  provides: { ha: endpoint({ interface: "hacluster", scope: "container" }, (bound) => bound) },
  requires: { "juju-info": endpoint({ interface: "juju-info", scope: "container" }) },
  steps: [
    async ({ host, relations }) => {
      const [relation] = await relations.ha.relations();
      const params = (await relation?.units())?.[0]?.data.json_resource_params;
      if (!params) return;
      const vips = Object.values(JSON.parse(params)).flatMap(
        (text) => /\b(?:ip|ipv6addr)="(.+?)"/.exec(text)?.[1] ?? [],
      );
      const content = vips.join(" ");
      if (host.files.read(HA_ADDRESSES) !== content) host.files.write(HA_ADDRESSES, content, 0o644);
      relation.ownUnit.update({ clustered: "yes" });
    },
  ],
});

/** Keeps a machine in the model after its other units have gone. */
export const ubuntu = defineCharm({ name: "ubuntu", summary: "Nothing", description: "Nothing", steps: [] });

export const integrator = defineCharm({ ...ubuntu.definition, name: "integrator" });

export const PROVIDER_TOKENS = "/root/cloud-provider-tokens.json";

/**
 * Runs beside its integrator, and asks as Canonical's cloud and storage charms do: as its own unit, for admin rights.
 * It leaves what it is given on the disk, where their `stop` hook finds its kubeconfig.
 */
export function cloudProvider(schemas) {
  async function askForAdmin({ model }) {
    const [relation] = await model.relations("kube-control");
    const request = { kubelet_user: model.unit.name, auth_group: "system:masters" };
    relation?.ownUnit.update({ ...request, schema_vers: JSON.stringify(schemas) });
    const entries = ((await relation?.units()) ?? []).map(({ data }) => readUnitEntries(data).get(model.unit.name));
    const entry = entries.find(Boolean);
    if (!entry?.["secret-id"]) return entry?.client_token;
    return (await model.secrets.read({ uri: entry["secret-id"] }))?.["client-token"];
  }
  async function askForExtra({ model, relations }) {
    const user = `metrics-${model.unit.name}`;
    if (schemas.includes(2)) return relations.tokens.obtain(user, "metrics", async () => true);
    const [relation] = await model.relations("tokens");
    relation?.ownUnit.update({ requests: JSON.stringify({ [user]: "metrics" }) });
    return ((await relation?.units()) ?? []).map(({ data }) => tokens.readByUser(data.tokens)[user]).find(Boolean);
  }
  async function keepTokens({ host, need }) {
    const held = [await need(askForAdmin), await need(askForExtra)].filter(Boolean);
    const content = JSON.stringify(held);
    if (held.length > 0 && host.files.read(PROVIDER_TOKENS) !== content)
      host.files.write(PROVIDER_TOKENS, content, 0o600);
  }
  return subordinate("cloud-provider", {
    requires: {
      "juju-info": endpoint({ interface: "juju-info", scope: "container" }),
      "kube-control": endpoint({ interface: "kube-control" }),
      tokens: tokens.requirer,
    },
    steps: [keepTokens],
  });
}
