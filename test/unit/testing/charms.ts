import {
  ActionFailure,
  active,
  defineAction,
  defineCharm,
  endpoint,
  option,
  param,
  waiting,
} from "../../../src/juju/index.ts";
import { ensureDaemon } from "../../../src/machine/daemon.ts";
import { programDaemon } from "../../../src/machine/program.ts";

/** Its leader shares a password with each application that relates to it. */
export const vault = defineCharm({
  name: "vault",
  summary: "Shares a password",
  description: "Shares a password.",
  options: { password: option.string({ description: "What to share.", default: "swordfish" }) },
  provides: { vault: endpoint({ interface: "vault" }) },
  peers: { ring: endpoint({ interface: "ring" }) },
  steps: [
    async ({ model, options, log }) => {
      if (options.password === "crash") throw new RangeError("a bug");
      if (!(await model.unit.isLeader())) return;
      const uri = await model.secrets.put("password", { password: options.password });
      for (const relation of await model.relations("vault")) {
        await model.secrets.grant(uri, relation);
        relation.ownApp.update({ uri });
      }
      log.info({ port: 8200 }, "Sharing");
      await model.unit.setPorts([8200]);
    },
  ],
  actions: {
    fate: defineAction({
      description: "Tells what became of a unit.",
      params: { unit: param.string({ description: "Which.", required: true }) },
      async run({ model }, { params, progress }) {
        await progress("Asking");
        if (params.unit === "") throw new ActionFailure("Name a unit");
        return { fate: (await model.goalState()).fateOf(params.unit) };
      },
    }),
  },
});

/** Runs a daemon with the password that it is given. */
export const client = defineCharm({
  name: "client",
  summary: "Uses a password",
  description: "Uses a password.",
  requires: { vault: endpoint({ interface: "vault", limit: 1 }) },
  programs: ["client"],
  steps: [
    async ({ model, host, report }) => {
      const [relation] = await model.relations("vault");
      const { uri } = (await relation?.appData()) ?? {};
      const settings = uri && (await model.secrets.read({ uri }));
      if (!settings) throw waiting("Waiting for a password");
      const program = { name: "client", unit: "client.service", description: "Client", settings };
      await ensureDaemon(host, programDaemon(host, model.charmDir, program));
      report(active(`Sees ${(await relation.unitNames()).length}`));
    },
  ],
});

export const SETTINGS = "/opt/charm-programs/client/settings.json";

export const withSteps = (declarations, ...steps) =>
  defineCharm({ name: "app", summary: "An app", description: "An app.", ...declarations, steps });
