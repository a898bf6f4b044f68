/** What is left of etcd's v2 API. 3.6 does not start on a store that holds its keys, nor on a log that holds its requests. */
import * as v from "valibot";
import { readJson, waiting } from "../../juju/index.ts";
import { runTo, SetupError } from "../../machine/command.ts";
import { PRIVATE, PUBLIC } from "../../machine/files.ts";
import type { Host } from "../../machine/host.ts";
import { poll } from "../../machine/poll.ts";
import { lastWords, systemctl } from "../../machine/systemd.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";
import { send, tolerate } from "./api.ts";
import { amendConfig } from "./config.ts";
import { type LocalMember, stopEtcd } from "./daemon.ts";
import { requireRoom, SLOW } from "./data.ts";
import { ETCDUTL, reasonIn, withWorkspace } from "./etcdctl.ts";
import { CONFIG, UNIT } from "./paths.ts";

const START_MS = 90_000;

const listing = v.object({ node: v.object({ nodes: v.optional(v.array(v.object({ key: v.string() })), []) }) });

/** The keys at the top, or undefined if the member does not serve v2. This read leaves nothing in the log. */
export async function v2KeysOn(host: Host, identity: Identity, server: Server): Promise<string[] | undefined> {
  const response = await send(host, identity, server, { method: "GET", path: "/v2/keys/" }).catch(tolerate);
  if (response?.status === 404) return undefined;
  const keys = readJson(listing, response?.body)?.node.nodes.map(({ key }) => key);
  if (!keys) throw waiting(`Waiting for ${httpsUrl(server)} to list its v2 keys`);
  return keys;
}

/**
 * Resolves to whether 3.6 can open this member's data, and may leave the member stopped. Old requests are common, since
 * even a health check was one. They go when the log is cut short, so the member is made to do that at once.
 */
export async function clearV2Log(host: Host, { config, api }: LocalMember): Promise<boolean> {
  if (!(await hasV2Content(host, config.dataDir).catch(() => true))) return true;
  const settings = host.files.read(CONFIG) ?? "";
  await stopEtcd(host);
  try {
    amendConfig(host, { "snapshot-count": 1 });
    await systemctl(host, "start", UNIT);
    if (!(await poll(host.clock, START_MS, () => api.hasQuorum())))
      throw new SetupError(`etcd did not come up to cut its log short: ${await lastWords(host, UNIT)}`);
  } finally {
    host.files.write(CONFIG, settings, PUBLIC);
    await systemctl(host, "stop", UNIT);
  }
  return !(await hasV2Content(host, config.dataDir));
}

/** Looks at a copy, since etcdutl tidies what it opens and may not read a volume. */
function hasV2Content(host: Host, dataDir: string): Promise<boolean> {
  return withWorkspace(host, async (workspace) => {
    const [from, to] = [`${dataDir}/member`, `${workspace}/member`];
    await requireRoom(host, `${from}/wal`, `${to}/snap`);
    for (const name of host.files.list(`${from}/snap`).filter((name) => name.endsWith(".snap")))
      host.files.copy(`${from}/snap/${name}`, `${to}/snap/${name}`, PRIVATE);
    await runTo("copy the log", host, ["cp", "--archive", `${from}/wal`, `${to}/wal`], SLOW);
    const { code, stderr } = await host.run(ETCDUTL, ["check", "v2store", `--data-dir=${workspace}`], SLOW);
    if (code === 0 || stderr.includes("detected custom")) return code !== 0;
    throw new SetupError(`Cannot check the v2 store: ${reasonIn(stderr)}`);
  });
}
