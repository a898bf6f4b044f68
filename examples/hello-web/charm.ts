import {
  active,
  type Context,
  checkService,
  defineAction,
  defineCharm,
  doctorActionsOf,
  type Exam,
  endpoint,
  httpUrl,
  isPort,
  onLoopback,
  option,
  ownAddresses,
  programDaemon,
  removeProgram,
  type Server,
  service,
  turns,
} from "charmed-kubernetes-ts";
import type { Settings } from "./programs/hello-web.ts";

const PROGRAM = { name: "hello-web", unit: "hello-web.service", description: "Serves a message" };

function parsePort(port: number): number {
  if (!isPort(port)) throw new Error(`${port} is not from 1 to 65535 (try 8080)`);
  return port;
}

const options = {
  message: option.string({ description: "What the page says.", default: "Hello, world" }),
  port: option.int({ description: "The TCP port to serve on.", default: 8080, parse: parsePort }),
};
const provides = { website: endpoint({ interface: "http" }) };
const peers = { peers: endpoint({ interface: "hello-web-peers" }) };
type HelloWeb = Context<typeof options, typeof provides & typeof peers>;

const restarts = turns<HelloWeb>("peers");

/** Units restart one at a time. If the server fails on new options it goes back, and no other unit tries them. */
const webServer = service<HelloWeb>({
  name: PROGRAM.name,
  unit: PROGRAM.unit,
  turns: restarts,
  settings: ({ host, model, options: { port, message } }) => ({
    ...programDaemon(host, model.charmDir, { ...PROGRAM, settings: { port, message } satisfies Settings }),
    probe: { url: httpUrl(onLoopback(port)) },
  }),
});

async function findServer({ model, need }: HelloWeb): Promise<Server> {
  const { port } = await need(webServer.optionsInForce);
  return { address: (await ownAddresses(model, "website")).primary, port };
}

async function advertise({ model, relations, need, report }: HelloWeb): Promise<void> {
  const server = await need(findServer);
  await model.unit.setPorts([server.port]);
  for (const relation of await relations.website.relations()) {
    relation.ownUnit.update({ hostname: server.address, port: `${server.port}` });
  }
  report(active(`Serving ${httpUrl(server)}`));
}

const getUrl = defineAction({
  description: "Shows where this unit serves its page.",
  run: async ({ need }: HelloWeb) => ({ url: httpUrl(await need(findServer)) }),
});

const checks = { [PROGRAM.name]: (exam: Exam<HelloWeb>) => checkService(exam, webServer) };

export const helloWeb = defineCharm({
  name: "hello-web",
  summary: "Serves a message over HTTP",
  description: "Runs a small web server under systemd, and offers it to a reverse proxy.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  peers,
  programs: [PROGRAM.name],
  actions: { "get-url": getUrl, ...doctorActionsOf(async () => ({ checks })) },
  steps: [webServer, advertise],
  teardown: [({ host }) => removeProgram(host, PROGRAM.name, PROGRAM.unit)],
});
