import { doctorActionsOf } from "../../juju/doctor.ts";
import type { ControlPlane } from "./declarations.ts";

export const doctorActions = doctorActionsOf<ControlPlane>(() => import("./doctor/checks.ts"));
