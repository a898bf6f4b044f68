import { existsSync } from "node:fs";
import type { Api } from "../controller/api.ts";
import { CONTROLLER_LOG, CONTROLLER_SOCKET } from "../controller/paths.ts";
import { remote } from "../controller/rpc.ts";

export const controller = remote<Api>(CONTROLLER_SOCKET, () =>
  existsSync(CONTROLLER_LOG)
    ? `The lab's controller has stopped, and ${CONTROLLER_LOG} may say why. Run "labctl down", then "labctl up".`
    : 'There is no lab. Start one with "labctl up".',
);
