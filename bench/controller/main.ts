/** The lab's controller, with scripted units and a stopwatch, and without the timer that fires `update-status`. */
import { Cloud } from "../../lab/src/controller/cloud.ts";
import { CONTROLLER_SOCKET } from "../../lab/src/controller/paths.ts";
import { serveMethods } from "../../lab/src/controller/rpc.ts";
import { findLab } from "../../lab/src/machines/index.ts";
import { benchApiOf } from "./api.ts";
import { MeteredAgents } from "./metered-agents.ts";
import { Stopwatch } from "./stopwatch.ts";

/** The compiled stopwatch.c. Set when this program is bundled. */
declare const STOPWATCH: string;

const [, hookTool] = process.argv.slice(2);
const lab = findLab();
if (!lab || !hookTool) throw new Error('Only "npm run bench" can start this.');

const stopwatch = new Stopwatch(STOPWATCH);
const agents = new MeteredAgents(hookTool, stopwatch);
void serveMethods(CONTROLLER_SOCKET, benchApiOf(new Cloud(lab, { family: "ipv4", agents }), agents, stopwatch));
