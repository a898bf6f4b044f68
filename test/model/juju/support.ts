import { Controller } from "../../../src/testing/index.ts";

export const charm = (name, { options = {}, actions = {}, ...metadata } = {}) => ({
  metadata: { name, summary: name, description: name, ...metadata },
  config: { options },
  actions,
});

export const db = charm("db", { provides: { db: { interface: "sql" } } });
export const web = charm("web", { requires: { db: { interface: "sql" } } });
export const ring = charm("ring", { peers: { ring: { interface: "ring" } } });

export const options = {
  port: { type: "int", default: 80 },
  name: { type: "string" },
  tls: { type: "boolean", default: false },
};
export const app = charm("app", { options });
export const stored = charm("app", {
  storage: { data: { type: "filesystem", location: "/srv", multiple: { range: "1-2" } } },
});

/** The hook tools of one execution. `tool` gives the raw result, `ok` insists on success, and `json` parses. */
function toolsOf(execution, files) {
  const tool = (line, stdin) => {
    const [name, ...argv] = typeof line === "string" ? line.split(" ") : line;
    return execution.call(name, argv, stdin, (path) => files[path]);
  };
  const ok = (line, stdin) => {
    const { code, stdout, stderr } = tool(line, stdin);
    if (code !== 0) throw new Error(`${line}: ${stderr}`);
    return stdout;
  };
  const refusal = (line, stdin) => {
    const { code, stderr } = tool(line, stdin);
    return `${code} ${stderr.trim()}`;
  };
  return { ...execution, tool, ok, refusal, json: (line) => JSON.parse(ok(`${line} --format=json`)) };
}

/** A controller whose charms are scripts. A script that returns a number exits with it. */
export class Scripted extends Controller {
  constructor(options = {}, driver = {}) {
    super({ run: (execution) => this.#run(execution), ...driver }, options);
    Object.assign(this, { scripts: [], history: [], files: {}, mistakes: [] });
  }

  async #run(execution) {
    const { unit, name, env } = execution;
    this.history.push({ unit, line: [name, env.JUJU_REMOTE_UNIT].filter(Boolean).join(" "), env });
    let code = 0;
    for (const { who, what, script } of this.scripts) {
      if (what !== name || !(who === unit || unit.startsWith(`${who}/`))) continue;
      try {
        const result = await script(toolsOf(execution, this.files));
        if (typeof result === "number") code = result;
      } catch (error) {
        this.mistakes.push(error);
      }
    }
    return { code };
  }

  on(who, what, script) {
    this.scripts.push({ who, what, script });
  }

  async settle() {
    while (await this.start());
    if (this.mistakes.length > 0) throw this.mistakes[0];
    return this;
  }

  /** Runs a script on one unit, as `juju exec` would, before any of its relation hooks. Resolves to the task. */
  async inside(unit, script) {
    const command = `script-${this.scripts.length}`;
    this.on(unit, command, script);
    const task = this.exec(unit, command);
    while (task.status === "pending" && (await this.start(unit)));
    this.history = this.history.filter(({ line }) => line !== command);
    if (this.mistakes.length > 0) throw this.mistakes[0];
    return task;
  }

  /** What a script returns. */
  async ask(unit, script) {
    let answer: unknown;
    await this.inside(unit, (tools) => {
      answer = script(tools);
    });
    return answer;
  }

  hooks(unit) {
    return this.history.filter((each) => each.unit === unit).map(({ line }) => line);
  }

  /** Settles, and forgets the hooks so far. */
  async quiet() {
    await this.settle();
    this.history = [];
    return this;
  }
}

/** db and web, related as relation 0 and settled. */
export async function related({ dbs = 1, webs = 1, ...options } = {}) {
  const juju = new Scripted(options);
  juju.deploy(db, { units: dbs });
  juju.deploy(web, { units: webs });
  juju.integrate("db", "web");
  return juju.quiet();
}

export async function alone(description, options = {}) {
  const juju = new Scripted(options);
  juju.deploy(description);
  return juju.quiet();
}
