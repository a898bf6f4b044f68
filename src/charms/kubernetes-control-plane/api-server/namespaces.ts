import type { V1Namespace } from "@kubernetes/client-node";
import { ActionFailure, defineAction, param } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { poll } from "../../../machine/poll.ts";
import type { ControlPlane } from "../declarations.ts";
import { runApiServer } from "./server.ts";

const NAMESPACES = "/api/v1/namespaces";
const PATIENCE_MS = 5 * 60_000;

const params = {
  name: param.string({
    description: "The namespace's name.",
    required: true,
    parse(name) {
      if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name))
        throw new Error(`"${name}" is not up to 63 lower-case letters, digits and inner hyphens (such as team-a)`);
      return name;
    },
  }),
};

async function namesIn(api: KubeClient): Promise<string> {
  const names = [];
  for await (const page of api.pages<V1Namespace>(NAMESPACES, {}))
    names.push(...page.map((each) => each.metadata?.name));
  return `${names.join(", ")}.`;
}

export const listNamespaces = defineAction({
  description: "List the namespaces.",
  run: async ({ need }: ControlPlane) => ({ namespaces: await namesIn(await need(runApiServer)) }),
});

export const createNamespace = defineAction({
  description: "Create a namespace, labelled with its name. The result lists the namespaces as they were before.",
  params,
  async run({ need }: ControlPlane, { params: { name } }) {
    const api = await need(runApiServer);
    const namespaces = await namesIn(api);
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { name } } };
    if (!(await api.create(NAMESPACES, namespace))) throw new ActionFailure(`Namespace "${name}" already exists.`);
    return { msg: `Namespace "${name}" created.`, namespaces };
  },
});

export const deleteNamespace = defineAction({
  description:
    "Delete a namespace and all that is in it, and wait until it is gone. The result lists the namespaces as they were before.",
  params,
  async run({ host, need }: ControlPlane, { params: { name } }) {
    if (name === "default" || name === "kube-system") throw new ActionFailure(`Not allowed to delete "${name}".`);
    const [api, path] = [await need(runApiServer), `${NAMESPACES}/${name}`];
    const namespaces = await namesIn(api);
    if (!(await api.get(path))) throw new ActionFailure(`Namespace "${name}" does not exist.`);
    await api.delete(path);
    if (!(await poll(host.clock, PATIENCE_MS, async () => !(await api.get(path)))))
      throw new ActionFailure(`Namespace "${name}" is still terminating: see kubectl describe namespace ${name}`);
    return { msg: `Namespace "${name}" deleted.`, namespaces };
  },
});
