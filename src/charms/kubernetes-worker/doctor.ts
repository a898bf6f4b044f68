import { doctorActionsOf } from "../../juju/doctor.ts";
import type { Worker } from "./declarations.ts";

export const doctorActions = doctorActionsOf<Worker>(() => import("./doctor/checks.ts"));
