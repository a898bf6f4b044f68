import { runProgram } from "../../../machine/program-main.ts";
import { type FailoverSettings, serveHealth, startProxy } from "../failover/proxy.ts";

runProgram<FailoverSettings>(async (settings, log) => {
  await startProxy(settings, log);
  await serveHealth(settings.health);
});
