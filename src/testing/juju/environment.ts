import type { Execution } from "./driver.ts";
import type { Data, Hook, Unit } from "./state.ts";
import type { World } from "./world.ts";

const tagOf = (unit: Unit) => `unit-${unit.name.replace("/", "-")}`;

export const agentDirectory = (unit: Unit): string => `/var/lib/juju/agents/${tagOf(unit)}`;

/** Built from nothing, as Juju builds it: there is no `HOME`. */
export function environment(world: World, unit: Unit, kind: Execution["kind"], hook: Hook, seq: number): Data {
  const { model } = unit.application;
  const directory = agentDirectory(unit);
  return {
    APT_LISTCHANGES_FRONTEND: "none",
    CHARM_DIR: `${directory}/charm`,
    CLOUD_API_VERSION: "",
    DEBIAN_FRONTEND: "noninteractive",
    JUJU_AGENT_SOCKET_ADDRESS: `@${directory}/agent.socket`,
    JUJU_AGENT_SOCKET_NETWORK: "unix",
    JUJU_API_ADDRESSES: "127.0.0.1:17070",
    JUJU_AVAILABILITY_ZONE: "",
    JUJU_CHARM_DIR: `${directory}/charm`,
    JUJU_CHARM_FTP_PROXY: "",
    JUJU_CHARM_HTTP_PROXY: "",
    JUJU_CHARM_HTTPS_PROXY: "",
    JUJU_CHARM_NO_PROXY: "127.0.0.1,localhost,::1",
    JUJU_CONTEXT_ID: `${unit.name}-${kind === "exec" ? "run-commands" : hook.name}-${seq}`,
    JUJU_HOOK_NAME: kind === "hook" ? hook.name : "",
    JUJU_MACHINE_ID: unit.machine.id,
    JUJU_MODEL_NAME: model.name,
    JUJU_MODEL_UUID: model.uuid,
    JUJU_PRINCIPAL_UNIT: unit.principal?.name ?? "",
    JUJU_UNIT_NAME: unit.name,
    JUJU_VERSION: world.version,
    LANG: "C.UTF-8",
    PATH: `/var/lib/juju/tools/${tagOf(unit)}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin`,
    TERM: "tmux-256color",
    ...(kind === "exec" ? {} : { JUJU_DISPATCH_PATH: `${kind}s/${hook.name}` }),
    ...hook.env,
  };
}
