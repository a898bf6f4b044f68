import { readFileSync } from "node:fs";
import { pino } from "pino";
import { startWebhook } from "../webhook/server.ts";

const log = pino({ base: null, timestamp: false }, process.stdout);

startWebhook(JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")), log).catch((error) => {
  log.fatal(`Cannot start: ${error}`);
  process.exit(1);
});
