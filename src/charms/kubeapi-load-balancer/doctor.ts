import { doctorActionsOf } from "../../juju/doctor.ts";
import type { Balancer } from "./declarations.ts";

export const doctorActions = doctorActionsOf<Balancer>(() => import("./doctor/checks.ts"));
