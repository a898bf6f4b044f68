/** The controller's process, which `labctl up` starts in the lab's cgroup. The model lives only in its memory. */
import { findLab } from "../machines/index.ts";
import { apiOf } from "./api.ts";
import { Cloud } from "./cloud.ts";
import { CONTROLLER_SOCKET } from "./paths.ts";
import { serveMethods } from "./rpc.ts";

const [family, hookTool] = process.argv.slice(2);
const lab = findLab();
if (!lab || !hookTool || (family !== "ipv4" && family !== "ipv6")) throw new Error('Only "labctl up" can start this.');

void serveMethods(CONTROLLER_SOCKET, apiOf(new Cloud(lab, { family, hookTool })));
