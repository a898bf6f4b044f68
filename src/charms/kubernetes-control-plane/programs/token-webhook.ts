import { runProgram } from "../../../machine/program-main.ts";
import { startWebhook } from "../webhook/server.ts";

runProgram(startWebhook);
