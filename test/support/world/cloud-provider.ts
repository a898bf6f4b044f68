import { readUnitEntries } from "../../../src/interfaces/kube-control/wire.ts";
import * as tokens from "../../../src/interfaces/tokens.ts";
import { defineCharm, endpoint } from "../../../src/juju/index.ts";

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
  return defineCharm({
    name: "cloud-provider",
    summary: "cloud-provider",
    description: "cloud-provider",
    subordinate: true,
    requires: {
      "juju-info": endpoint({ interface: "juju-info", scope: "container" }),
      "kube-control": endpoint({ interface: "kube-control" }),
      tokens: tokens.requirer,
    },
    steps: [keepTokens],
  });
}
