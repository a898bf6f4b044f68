import { packTexts } from "../machine/archive.ts";
import { UBUNTU_HOME } from "../machine/paths.ts";
import { stampOf } from "../machine/time.ts";
import { type Action, defineAction } from "./action.ts";
import type { Context } from "./context.ts";
import { tagOf } from "./model/names.ts";
import { scrub } from "./redactor.ts";
import { isSetback } from "./status.ts";

type Command = readonly [string, ...string[]];

/** What a charm adds to the archive. Name nothing that holds a credential: the masking is only a second defence. */
export interface Diagnostics<C> {
  /** systemd units, for their status and the end of their journal. */
  readonly services?: readonly string[];
  /** Text files. One that is missing is noted as such. */
  readonly files?: readonly string[];
  /** By file name. Whatever one returns is written as JSON; if it is stopped, the reason is written instead. */
  readonly facts?: Readonly<Record<string, (context: C) => unknown>>;
}

const LINES = 2000;

const MACHINE: Readonly<Record<string, Command>> = {
  kernel: ["uname", "--all"],
  disks: ["df", "--human-readable"],
  memory: ["free", "--human"],
  addresses: ["ip", "address"],
  routes: ["ip", "route"],
  sockets: ["ss", "--listening", "--tcp", "--udp", "--numeric", "--processes"],
  // Names alone, since other programs' arguments may hold secrets.
  processes: ["ps", "-eo", "pid,user,pcpu,rss,etime,comm"],
  "failed-units": ["systemctl", "--failed", "--no-pager"],
};

/** The `debug` action. It works on a unit in any state, since that is when it is wanted. */
export function debugAction<C extends Context>(diagnostics: Diagnostics<C>): Action<C> {
  return defineAction({
    description: `Collect logs and facts about this unit in an archive under ${UBUNTU_HOME}. It holds no key or token.`,
    async run(context: C) {
      const { host, model } = context;
      const name = `debug-${stampOf(host.clock.now())}`;
      const path = `${UBUNTU_HOME}/${name}.tar.gz`;
      const texts = (await collect(context, diagnostics)).map(([file, text]) => [`${name}/${file}`, scrub(text)]);
      await packTexts(host, Object.fromEntries(texts), { path, owner: host.files.stat(UBUNTU_HOME) });
      return {
        path,
        command: `juju scp ${model.unit.name}:${path} .`,
        message: "The archive is ready. Fetch it with the command shown.",
      };
    },
  });
}

async function collect<C extends Context>(context: C, { services = [], files = [], facts }: Diagnostics<C>) {
  const { host, model } = context;
  const texts = files.map((path): [string, string] => [`files${path}`, host.files.read(path) ?? "No such file\n"]);

  const commands: Record<string, Command> = {
    ...MACHINE,
    "unit-log": ["tail", `--lines=${LINES}`, `/var/log/juju/${tagOf(model.unit.name)}.log`],
  };
  for (const unit of services) {
    commands[`${unit}-status`] = ["systemctl", "status", "--no-pager", "--lines=0", unit];
    commands[`${unit}-journal`] = ["journalctl", `_SYSTEMD_UNIT=${unit}`, `--lines=${LINES}`, "--no-pager"];
  }
  for (const [name, [command, ...args]] of Object.entries(commands)) {
    const { stdout, stderr } = await host.run(command, args, { timeoutMs: 20_000 });
    texts.push([`${name}.txt`, stdout + stderr]);
  }

  for (const [name, observe] of Object.entries({ unit: describeUnit, ...facts })) {
    try {
      texts.push([`${name}.json`, `${JSON.stringify((await observe(context)) ?? null, undefined, 2)}\n`]);
    } catch (error) {
      if (!isSetback(error)) throw error;
      texts.push([`${name}.txt`, `${error.message}\n`]);
    }
  }
  return texts;
}

/** Of relation data only the keys, since the values are where charms send credentials. */
async function describeUnit({ model, relations: endpoints }: Context) {
  const relations = [];
  for (const relation of (await Promise.all(Object.keys(endpoints).map(model.relations))).flat()) {
    const units = (await relation.units()).map(({ name, data }) => [name, Object.keys(data)]);
    const keys = { [model.unit.name]: Object.keys(await relation.ownUnit.read()), ...Object.fromEntries(units) };
    relations.push({ endpoint: relation.endpoint, id: relation.id, keys });
  }
  const { unit, charmName: charm, jujuVersion: juju } = model;
  return { unit: unit.name, charm, juju, isLeader: await unit.isLeader(), relations };
}
