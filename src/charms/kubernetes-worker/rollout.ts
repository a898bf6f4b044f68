import { turns as turnsAmong } from "../../juju/index.ts";
import { requestCredentials } from "./credentials.ts";
import type { Worker } from "./declarations.ts";

/** The control plane's leader grants the turns, unless it runs the Python charm. */
export const turns = turnsAmong<Worker>("coordinator", {
  batch: ({ options }, units) => options["rollout-batch"](units),
  async via({ model, need }) {
    const [relation] = await model.relations("kube-control");
    return (await need(requestCredentials)).isFromLeader ? relation : undefined;
  },
});
