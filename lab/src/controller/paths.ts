import { join } from "node:path";
import { STATE_DIR } from "../machines/state.ts";

export const CONTROLLER_SOCKET = join(STATE_DIR, "controller.socket");
export const CONTROLLER_LOG = join(STATE_DIR, "controller.log");

/** The storage that is on no machine. */
export const VOLUMES_DIR = join(STATE_DIR, "volumes");

/** Copies of what was deployed and attached, which the operator is then free to change or delete. */
export const UPLOADS_DIR = join(STATE_DIR, "uploads");
