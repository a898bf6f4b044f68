import { localHost } from "../../../machine/local-host.ts";
import { runProgram } from "../../../machine/program-main.ts";
import { type LoaderSettings, loadConfig } from "../encryption/loader.ts";

runProgram((settings: LoaderSettings, log) => loadConfig(localHost, settings, log));
