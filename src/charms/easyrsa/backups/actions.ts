import { ActionFailure, defineAction, param, requireLeader } from "../../../juju/index.ts";
import { answerRequests } from "../answers.ts";
import { keepAuthority } from "../authority.ts";
import type { EasyRsa } from "../declarations.ts";
import { readLedger } from "../ledger.ts";
import { writeBackup } from "./archive.ts";
import { restoreBackup } from "./restore.ts";
import { findBackup, listBackups, parseName, placeBackup, requirePlainShelf, SHELF } from "./shelf.ts";

const backup = defineAction({
  description: `Save the CA, and every certificate and key that it has issued, in ${SHELF}. Run it on the leader.`,
  reconcile: true,
  async run(context: EasyRsa) {
    const { host, model, need } = context;
    await requireLeader(context);
    await need(answerRequests);
    const to = await placeBackup(host);
    await writeBackup(host, await need(keepAuthority), await readLedger(model), to);
    return {
      command: `juju scp ${model.unit.name}:${to.path} .`,
      message: "The backup is ready. Fetch it with the command shown, and guard it: it holds the CA's key.",
    };
  },
});

const list = defineAction({
  description: "List the backups on this unit.",
  async run({ host }: EasyRsa) {
    const names = listBackups(host.files);
    const lines = names.length > 0 ? ["Available backup files:", ...names] : ["There are no available backup files."];
    return { message: lines.join("\n") };
  },
});

const remove = defineAction({
  description: "Delete one of the backups on this unit, or all of them.",
  params: {
    name: param.string({ description: "The backup to delete, as list-backups shows it.", parse: parseName }),
    all: param.boolean({ description: "Whether to delete every backup, in place of a named one." }),
  },
  async run({ host }: EasyRsa, { params: { name, all = false } }) {
    if (all === (name !== undefined)) throw new ActionFailure("Give either name=<backup> or all=true");
    requirePlainShelf(host.files);
    host.files.remove(name === undefined ? SHELF : findBackup(host.files, name));
    return undefined;
  },
});

const restore = defineAction({
  description:
    "Put the CA of a backup in service, whether this charm or the Python one made it. Run it on the leader. " +
    "If it is another CA, the present one is backed up first, and every related unit gets new certificates.",
  params: {
    name: param.string({ description: `The name of a file in ${SHELF}.`, required: true, parse: parseName }),
  },
  reconcile: true,
  async run(context: EasyRsa, { params, progress }) {
    await requireLeader(context);
    await restoreBackup(context, findBackup(context.host.files, params.name), progress);
    return undefined;
  },
});

export const backupActions = { backup, "list-backups": list, "delete-backup": remove, restore };
