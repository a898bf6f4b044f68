import { doctorActionsOf } from "../../juju/doctor.ts";
import type { EasyRsa } from "./declarations.ts";

export const doctorActions = doctorActionsOf<EasyRsa>(() => import("./doctor/checks.ts"));
