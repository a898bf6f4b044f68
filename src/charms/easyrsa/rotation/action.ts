import type { Stage } from "../../../interfaces/tls-certificates/index.ts";
import { ActionFailure, defineAction, oneOf, param, requireLeader } from "../../../juju/index.ts";
import { answerRequests } from "../answers.ts";
import { keepAuthority, requireAuthority } from "../authority.ts";
import type { EasyRsa } from "../declarations.ts";
import { type Roots, storeAuthority } from "../secret.ts";
import { findStragglers, namesOf } from "./progress.ts";
import { beginRotation, bundleOf, endStage } from "./stages.ts";

export const rotateCa = defineAction({
  description:
    "Replace the root certificate while the cluster runs: have every unit trust both roots, reissue every certificate, " +
    "then drop the old root. Run it on the leader. It returns both roots at once, and juju status shows the progress.",
  params: {
    "stop-after": param.string({
      description: "Hold the rotation after the stage trust or reissue, until this action is run again.",
      parse: oneOf<Stage>(["trust", "reissue"]),
    }),
    force: param.boolean({
      description:
        "End the present stage without those that have not confirmed it, such as dead units, Python charms or etcd's client Calico.",
      default: false,
    }),
  },
  reconcile: true,
  async run(context: EasyRsa, { params: { "stop-after": stopAfter, force } }) {
    const { model, need } = context;
    await requireLeader(context);
    const stored = await requireAuthority(context);
    const { rotation } = stored;
    if (stored.keepsWayBack)
      throw new ActionFailure("The Python charm could not go on from two roots: run finish-migration first");
    if (rotation?.stage === "reissue" && stopAfter === "trust")
      throw new ActionFailure("The rotation is past the stage trust: give stop-after=reissue, or leave it out");
    if (force && !rotation)
      throw new ActionFailure("No rotation is waiting: start one without force, and see whom juju status names");
    if (force && stopAfter === rotation?.stage)
      throw new ActionFailure(`force would end the stage that stop-after=${stopAfter} holds: give one of them`);

    const begun: Roots = rotation
      ? { ...stored, rotation: { ...rotation, stopAfter } }
      : await beginRotation(context, stored, stopAfter);
    const skipped = force ? namesOf(await findStragglers(context, begun)) : [];
    await storeAuthority(model, stored, { ...stored, ...(force ? await endStage(context, begun) : begun) });
    await need(answerRequests);
    return {
      stage: (await need(keepAuthority)).rotation?.stage ?? "done",
      ca: bundleOf(begun),
      ...(skipped.length > 0 && { skipped: skipped.join(" ") }),
    };
  },
});
