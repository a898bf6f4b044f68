import type { V1StorageClass } from "@kubernetes/client-node";
import { active } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { convergeApi } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";

const CLASSES = "/apis/storage.k8s.io/v1/storageclasses";
const DEFAULT = "storageclass.kubernetes.io/is-default-class";
/** Kubernetes still honours it. */
const BETA_DEFAULT = "storageclass.beta.kubernetes.io/is-default-class";

const isDefault = ({ metadata }: V1StorageClass) =>
  [DEFAULT, BETA_DEFAULT].some((key) => metadata?.annotations?.[key] === "true");

/** No hook announces a new class, so one that appears later is marked by the next `update-status`. */
export async function chooseDefaultStorage(context: ControlPlane): Promise<void> {
  const { model, options, report } = context;
  const choice = options["default-storage"];
  if (!choice || !(await model.unit.isLeader())) return;
  const { exists } = await convergeApi(context, ["default-storage", choice], (api) => markDefault(api, choice));
  if (!exists && choice !== "auto") report(active(`Ready, but default-storage ${choice} is not a StorageClass yet`));
}

/** Until the class exists, the cluster keeps the default that it has. */
async function markDefault(api: KubeClient, choice: string): Promise<{ exists: boolean }> {
  const name = choice === "auto" ? "ceph-xfs" : choice;
  const classes = await api.list<V1StorageClass>(CLASSES);
  const chosen = classes.find(({ metadata }) => metadata?.name === name);
  const rivals = classes.filter((each) => each !== chosen && isDefault(each));
  if (!chosen || (choice === "auto" && rivals.length > 0)) return { exists: !!chosen };

  const annotate = ({ metadata }: V1StorageClass, annotations: object) =>
    api.patch(`${CLASSES}/${metadata?.name}`, { metadata: { annotations } });
  if (!isDefault(chosen)) await annotate(chosen, { [DEFAULT]: "true" });
  for (const rival of rivals) await annotate(rival, { [DEFAULT]: null, [BETA_DEFAULT]: null });
  return { exists: true };
}
