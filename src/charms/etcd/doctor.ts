import { doctorActionsOf } from "../../juju/doctor.ts";
import type { Etcd } from "./declarations.ts";

export const doctorActions = doctorActionsOf<Etcd>(() => import("./doctor/checks.ts"));
