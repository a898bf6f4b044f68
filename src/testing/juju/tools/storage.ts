import { JujuError, UsageError } from "../errors.ts";
import type { Storage, Unit } from "../state.ts";
import { storageName } from "../storage.ts";
import { select, type Tool } from "./tool.ts";

function whyPending({ id, kind }: Storage, { name }: Unit, isJuju4: boolean): string {
  if (!isJuju4) return `storage ${id} not provisioned`;
  const part = kind === "block" ? "block device" : "mount point";
  return `${part} for storage attachment "storage-${id.replace("/", "-")}" for unit "${name}" missing`;
}

export const storageTools: Record<string, Tool> = {
  "storage-list": {
    format: "smart",
    maxArguments: 1,
    run(context, { args: [name] }) {
      const all = context.once("storage", () => [...context.unit.storage.values()]);
      return all.filter((storage) => !name || storageName(storage) === name).map(({ id }) => id);
    },
  },

  "storage-get": {
    format: "smart",
    options: ["s"],
    maxArguments: 1,
    run({ world, unit, hook }, call) {
      const id = call.option("s") ?? hook.storage?.id;
      if (id === undefined) throw new UsageError("no storage instance specified");
      const storage = unit.storage.get(id);
      const refuse = (reason: string) => new UsageError(`invalid value "${id}" for option -s: ${reason}`);
      if (!storage) throw refuse("storage not found");
      if (!storage.provisioned) throw refuse(whyPending(storage, unit, world.isJuju4));
      const value = select({ kind: storage.kind, location: storage.location }, call.args[0]);
      if (value === null) throw new JujuError(`invalid storage attribute "${call.args[0]}"`);
      return value;
    },
  },

  "storage-add": {
    run({ addedStorage }, call) {
      call.required(0, "storage add requires a storage directive");
      for (const directive of call.args) {
        const [name = "", count = "1"] = directive.split("=");
        if (!/^[1-9]\d*$/.test(count)) throw new UsageError(`only count can be specified for "${name}"`);
        addedStorage.set(name, (addedStorage.get(name) ?? 0) + Number(count));
      }
    },
  },
};
