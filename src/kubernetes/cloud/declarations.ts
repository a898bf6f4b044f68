import { aws, azure, gcp } from "../../interfaces/cloud-integration.ts";

export const cloudRequires = { aws, gcp, azure };

export type Integrator = keyof typeof cloudRequires;
