import * as cosAgent from "../../interfaces/cos-agent/index.ts";

export const monitoringProvides = { "cos-agent": cosAgent.provider };
