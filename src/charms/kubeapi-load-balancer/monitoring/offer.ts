import type { Balancer } from "../declarations.ts";
import { EXPORTER } from "../nginx/config.ts";
import { runExporter } from "./exporter.ts";

export async function offerMonitoring({ model, relations, need }: Balancer): Promise<void> {
  if (!(await relations["cos-agent"].isRelated())) return;
  await need(runExporter);
  const job = {
    name: "nginx",
    target: EXPORTER,
    path: "/metrics",
    labels: { job: "nginx", instance: model.unit.name },
  };
  await relations["cos-agent"].publish([job], () => import("./catalogue.ts"));
}
