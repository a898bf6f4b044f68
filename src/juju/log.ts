import { type Logger, pino } from "pino";
import type { Host } from "../machine/host.ts";
import type { Redactor } from "./redactor.ts";
import { jujuLog } from "./tools/unit.ts";

const JUJU_LEVELS = { info: "INFO", warn: "WARNING", error: "ERROR", fatal: "ERROR" } as const;
type JujuLevel = (typeof JUJU_LEVELS)[keyof typeof JUJU_LEVELS];

const SECRET_FIELD = /(token|password|secret|authorization|private.?key|^key)s?$/i;

/**
 * Every line goes to `write` at once, which Juju records at DEBUG. Lines of `info` and above also reach the
 * operator's default view through `juju-log`, in one call per level, since each call is a process.
 */
export class HookLog {
  readonly logger: Logger;
  readonly #batches = new Map<JujuLevel, string[]>();

  constructor(
    private readonly host: Host,
    private readonly redactor: Redactor,
    private readonly write: (line: string) => void,
  ) {
    this.logger = pino(
      { level: "debug", base: null, timestamp: false, formatters: { level: (level) => ({ level }) } },
      { write: (line) => this.#record(line) },
    );
  }

  async flush(): Promise<void> {
    for (const [level, lines] of this.#batches) await jujuLog(this.host, level, lines.join("\n"));
    this.#batches.clear();
  }

  #record(line: string): void {
    const entry: { level: string; msg?: string } = JSON.parse(line, (field, value) => {
      if (SECRET_FIELD.test(field)) return "[redacted]";
      return typeof value === "string" ? this.redactor.redact(value) : value;
    });
    this.write(`${JSON.stringify(entry)}\n`);

    const { level, msg = "", ...fields } = entry;
    if (!Object.hasOwn(JUJU_LEVELS, level)) return;
    const jujuLevel = JUJU_LEVELS[level as keyof typeof JUJU_LEVELS];
    const batch = this.#batches.get(jujuLevel) ?? [];
    batch.push(Object.keys(fields).length > 0 ? `${msg} ${JSON.stringify(fields)}` : msg);
    this.#batches.set(jujuLevel, batch);
  }
}
