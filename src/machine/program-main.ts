import { readFileSync } from "node:fs";
import { type Logger, pino } from "pino";

/** The entry point of a program that `programDaemon` runs. It logs to the journal, which adds the time. */
export function runProgram<Settings>(start: (settings: Settings, log: Logger) => Promise<unknown>): void {
  const log = pino({ base: null, timestamp: false }, process.stdout);
  start(JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")), log).catch((error) => {
    log.fatal(`Cannot start: ${error}`);
    process.exit(1);
  });
}
