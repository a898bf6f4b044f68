/** The controller's process, which `labctl up` starts in the lab's cgroup. The model lives only in its memory. */
import { findLab } from "../machines/index.ts";
import { Agents } from "./agents.ts";
import { apiOf } from "./api.ts";
import { Cloud } from "./cloud.ts";
import { CONTROLLER_SOCKET } from "./paths.ts";
import { serveMethods } from "./rpc.ts";

const UPDATE_STATUS_MS = 300_000;

const [family, hookTool] = process.argv.slice(2);
const lab = findLab();
if (!lab || !hookTool || (family !== "ipv4" && family !== "ipv6")) throw new Error('Only "labctl up" can start this.');

const cloud = new Cloud(lab, { family, agents: new Agents(hookTool) });
setInterval(() => cloud.engine.updateStatus(), UPDATE_STATUS_MS);
void serveMethods(CONTROLLER_SOCKET, apiOf(cloud));
