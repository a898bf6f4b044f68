import { runProgram } from "../../../machine/program-main.ts";
import { startProxy } from "../failover/proxy.ts";

runProgram(startProxy);
