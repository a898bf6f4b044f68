import {
  active,
  type Context,
  defineAction,
  defineCharm,
  endpoint,
  ensureDaemon,
  type Host,
  httpUrl,
  isPort,
  onLoopback,
  option,
  ownAddresses,
  programDaemon,
  removeProgram,
  type Server,
  UnreachableError,
  waiting,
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
type HelloWeb = Context<typeof options, typeof provides>;

async function isServing(host: Host, { port, message }: Settings): Promise<boolean> {
  try {
    return (await host.request({ method: "GET", url: httpUrl(onLoopback(port)) })).body === `${message}\n`;
  } catch (error) {
    if (error instanceof UnreachableError) return false;
    throw error;
  }
}

/** Restarts the server only if its settings, or the program itself, have changed. */
async function runServer({ host, model, options: { port, message } }: HelloWeb): Promise<Server> {
  const settings: Settings = { port, message };
  const daemon = programDaemon(host, model.charmDir, { ...PROGRAM, settings });
  const isReady = await ensureDaemon(host, { ...daemon, isReady: () => isServing(host, settings) });
  if (!isReady) throw waiting(`Waiting for ${PROGRAM.unit} to answer on port ${port}`);
  return { address: (await ownAddresses(model, "website")).primary, port };
}

async function advertise({ model, relations, need, report }: HelloWeb): Promise<void> {
  const server = await need(runServer);
  await model.unit.setPorts([server.port]);
  for (const relation of await relations.website.relations()) {
    relation.ownUnit.update({ hostname: server.address, port: `${server.port}` });
  }
  report(active(`Serving ${httpUrl(server)}`));
}

const getUrl = defineAction({
  description: "Shows where this unit serves its page.",
  run: async ({ need }: HelloWeb) => ({ url: httpUrl(await need(runServer)) }),
});

export const helloWeb = defineCharm({
  name: "hello-web",
  summary: "Serves a message over HTTP",
  description: "Runs a small web server under systemd, and offers it to a reverse proxy.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  programs: [PROGRAM.name],
  actions: { "get-url": getUrl },
  steps: [runServer, advertise],
  teardown: [({ host }) => removeProgram(host, PROGRAM.name, PROGRAM.unit)],
});
