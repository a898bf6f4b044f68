/** Half of this interface is files, which the nrpe subordinate on the same machine serves and exports to Nagios. */
import { type BoundEndpoint, endpoint } from "../juju/index.ts";
import { ensureAbsent, ensureFile, PUBLIC } from "../machine/files.ts";
import { activeState, systemctl } from "../machine/systemd.ts";
import { toYaml } from "../machine/yaml.ts";

const COMMANDS = "/etc/nagios/nrpe.d";
const EXPORTS = "/var/lib/nagios/export";
const SERVER = "nagios-nrpe-server.service";

export interface Check {
  readonly name: string;
  readonly description: string;
  /** Words that need no quoting. */
  readonly command: readonly string[];
}

/** The values of the options `nagios_context` and `nagios_servicegroups`. */
export interface Naming {
  readonly context: string;
  readonly groups: string;
}

const commandOf = ({ name }: Check) => `check_${name}`;

export class NrpeProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async isRelated(): Promise<boolean> {
    return (await this.endpoint.relations()).length > 0;
  }

  async publish(checks: readonly Check[], naming: Naming): Promise<void> {
    const { files } = this.endpoint.host;
    const hostName = await this.#hostName(naming);
    const groups = naming.groups || naming.context;
    let hasChanged = false;
    for (const check of checks) {
      const command = commandOf(check);
      // charm-helpers puts the groups in this comment, for tools that read the file.
      const content = `# servicegroups: ${groups}\ncommand[${command}]=${check.command.join(" ")}\n`;
      if (ensureFile(files, { path: `${COMMANDS}/${command}.cfg`, content, mode: PUBLIC })) hasChanged = true;

      const path = `${EXPORTS}/service__${hostName}_${command}.cfg`;
      this.#removeExports(check, path);
      if (files.stat(EXPORTS)) ensureFile(files, { path, content: serviceFor(check, hostName, groups), mode: PUBLIC });
    }
    if (hasChanged) await this.#restartServer();

    const nrpe = Object.fromEntries(checks.map((check) => [check.name, { command: commandOf(check) }]));
    const monitors = toYaml({ monitors: { remote: { nrpe } } });
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ monitors, primary: "False" });
  }

  async withdraw(checks: readonly Check[]): Promise<void> {
    for (const check of checks) {
      ensureAbsent(this.endpoint.host.files, `${COMMANDS}/${commandOf(check)}.cfg`);
      this.#removeExports(check);
    }
    await this.#restartServer();
  }

  async #hostName({ context }: Naming): Promise<string> {
    for (const relation of await this.endpoint.relations()) {
      // It becomes part of a path.
      const unit = (await relation.units()).find(({ data }) => /^[\w.:@+-]+$/.test(data.nagios_hostname ?? ""));
      if (unit?.data.nagios_hostname) return unit.data.nagios_hostname;
    }
    return `${context}-${this.endpoint.model.unit.name}`.replaceAll("/", "-");
  }

  #removeExports(check: Check, keep?: string): void {
    const { files } = this.endpoint.host;
    for (const path of files.list(EXPORTS).map((name) => `${EXPORTS}/${name}`)) {
      if (path.endsWith(`_${commandOf(check)}.cfg`) && path !== keep) files.remove(path);
    }
  }

  /** One that is not running yet reads the files as it starts. */
  async #restartServer(): Promise<void> {
    const { host } = this.endpoint;
    if ((await activeState(host, SERVER)) === "active") await systemctl(host, "restart", SERVER);
  }
}

function serviceFor(check: Check, hostName: string, groups: string): string {
  const fields = {
    use: "active-service",
    host_name: hostName,
    service_description: `${hostName}[${check.name}] ${check.description}`,
    check_command: `check_nrpe!${commandOf(check)}`,
    ...(groups && { servicegroups: groups }),
  };
  const lines = Object.entries(fields).map(([name, value]) => `    ${name} ${value}\n`);
  return `define service {\n${lines.join("")}}\n`;
}

export const provider = endpoint(
  { interface: "nrpe-external-master", scope: "container" },
  (bound) => new NrpeProvider(bound),
);
