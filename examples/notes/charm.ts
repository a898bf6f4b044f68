import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import {
  ActionFailure,
  active,
  type Context,
  checkService,
  converge,
  defineAction,
  defineCharm,
  doctorActionsOf,
  type Exam,
  endpoint,
  ensureDirectory,
  ensureFile,
  ensureUser,
  httpsUrl,
  httpUrl,
  numberWithin,
  onLoopback,
  option,
  ownAddresses,
  PRIVATE,
  param,
  programDaemon,
  removeProgram,
  service,
  turns,
  waiting,
} from "charmed-kubernetes-ts";
import {
  Bucket,
  certificatesRequirer,
  cosAgentProvider,
  critical,
  of,
  s3Requirer,
} from "charmed-kubernetes-ts/interfaces";
import type { Settings } from "./programs/notes.ts";

const PROGRAM = { name: "notes", unit: "notes.service", description: "Keeps notes", user: "notes" };
const DATA = "/var/lib/notes";
const FILE = `${DATA}/notes.jsonl`;
const METRICS = onLoopback(9464);

const options = {
  port: option.int({ description: "The TCP port to serve on.", default: 8443, parse: numberWithin(1024, 65_535) }),
  rotation: option.enum({
    description: "How often the token changes.",
    choices: ["never", "daily", "monthly"],
    default: "monthly",
  }),
};
const requires = { certificates: certificatesRequirer, s3: { ...s3Requirer, optional: true } };
const provides = { "cos-agent": { ...cosAgentProvider, optional: true } };
const peers = { peers: endpoint({ interface: "notes-peers" }) };
type Notes = Context<typeof options, typeof requires & typeof provides & typeof peers>;

async function prepareMachine({ host }: Notes): Promise<void> {
  await ensureUser(host, PROGRAM.user);
  ensureDirectory(host.files, { path: DATA, mode: 0o700, owner: PROGRAM.user });
}

async function obtainCertificate({ model, relations, report }: Notes) {
  const { primary, all } = await ownAddresses(model, "peers");
  return relations.certificates.install({ commonName: primary, sans: all }, `${model.stateDir}/tls`, report);
}

/** The leader makes it, and makes another whenever Juju says that it is time. */
async function shareToken({ host, model, options, relations }: Notes): Promise<string> {
  if (await model.unit.isLeader()) {
    const make = () => ({ token: host.randomBytes(24).toString("hex") });
    const { uri } = await model.secrets.generate("token", make, { rotate: options.rotation });
    // No hook announces a new secret, so this wakes the others.
    for (const { ownApp } of await relations.peers.relations()) ownApp.update({ token: uri });
  }
  const { token } = (await model.secrets.read({ label: "token" })) ?? {};
  if (!token) throw waiting("Waiting for the leader's token");
  return token;
}

/** Units restart one at a time, whether for an option, a certificate or a token. */
const server = service<Notes>({
  name: PROGRAM.name,
  unit: PROGRAM.unit,
  turns: turns("peers"),
  async settings({ host, model, options: { port }, need }) {
    await need(prepareMachine);
    const [{ server: tls }, token] = [await need(obtainCertificate), await need(shareToken)];
    const settings: Settings = { port, metricsPort: METRICS.port, file: FILE, token, tls };
    return { ...programDaemon(host, model.charmDir, { ...PROGRAM, settings }), probe: { url: httpUrl(METRICS) } };
  },
});

async function advertise({ model, need, report }: Notes): Promise<string> {
  const { port } = await need(server.optionsInForce);
  const url = httpsUrl({ address: (await ownAddresses(model, "peers")).primary, port });
  await model.unit.setPorts([port]);
  report(active(`Serving ${url}`));
  return url;
}

async function offerMetrics({ model, relations }: Notes): Promise<void> {
  const job = { name: "notes", target: METRICS, path: "/metrics", labels: { job: "notes", instance: model.unit.name } };
  const alerts = { notes: [critical("NotesDown", `${of("up")} == 0`, "<instance> does not answer")] };
  await relations["cos-agent"].publish([job], async () => ({ catalogue: { alerts, dashboards: [] } }));
}

async function openBucket({ host, relations }: Notes): Promise<Bucket | undefined> {
  const access = await relations.s3.request("notes");
  return access && new Bucket(host, access);
}

/** Notes are only ever added, so their length tells one backup from another, and none replaces a longer one. */
async function backUp(context: Notes): Promise<void> {
  const { host, model, need } = context;
  const [bucket, size] = [await need(openBucket), host.files.stat(FILE)?.size];
  if (!bucket || !size) return;
  const name = `${model.uuid}/${model.unit.name}/${size}.jsonl`;
  await converge(context, { on: ["backup", name] }, async () => {
    if ((await bucket.list(name)).length === 0)
      await bucket.upload(name, Readable.from(host.files.readBytes(FILE, { start: 0, length: size })));
  });
}

const restore = defineAction({
  description: "Gives a unit that has no notes those of a backup.",
  params: { name: param.string({ description: "The backup. Leave it out to list them.", default: "" }) },
  async run({ host, need }: Notes, { params: { name } }) {
    const bucket = await need(openBucket);
    if (!bucket) throw new ActionFailure("There is no s3 relation");
    const backups = await bucket.list("");
    const [backup, names] = [backups.find((each) => each.name === name), backups.map((each) => each.name).join("\n")];
    if (!backup) throw new ActionFailure("Name one of the backups", { results: { backups: names } });
    const content = await text(bucket.download(backup));
    if (host.files.stat(FILE)?.size) throw new ActionFailure("This unit has notes, which would be lost");
    await need(prepareMachine);
    ensureFile(host.files, { path: FILE, content, mode: PRIVATE, owner: PROGRAM.user });
    return { restored: name };
  },
});

const getAccess = defineAction({
  description: "Shows this unit's URL, the CA to trust and the token.",
  run: async ({ need }: Notes) => ({
    url: await need(advertise),
    ca: (await need(obtainCertificate)).ca,
    token: await need(shareToken),
  }),
});

const checks = { [PROGRAM.name]: (exam: Exam<Notes>) => checkService(exam, server) };

export const notes = defineCharm({
  name: "notes",
  summary: "Keeps notes, over HTTPS",
  description: "Each unit keeps the notes that are posted to it, and backs them up to S3.",
  assumes: ["juju >= 3.6.11"],
  options,
  requires,
  provides,
  peers,
  programs: [PROGRAM.name],
  actions: { "get-access": getAccess, restore, ...doctorActionsOf(async () => ({ checks })) },
  // The token comes first, since a leader has to share it whatever else it lacks.
  steps: [shareToken, server, advertise, offerMetrics, backUp],
  teardown: [({ host }) => removeProgram(host, PROGRAM.name, PROGRAM.unit)],
});
