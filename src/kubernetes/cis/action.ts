import { type Action, type Context, defineAction, oneOf, param } from "../../juju/index.ts";
import { parseDownload } from "../../machine/download.ts";
import { storeRemedyFlags } from "../cis-flags.ts";
import type { Target } from "./benchmark.ts";

const CONFIG =
  "https://github.com/charmed-kubernetes/kube-bench-config/archive/cis-1.23.zip#sha1=3cda2fc68b4ca36f69f5913bfc0b02576e7a3b3d";

const releaseUrl = (version: string, sum: string) =>
  `https://github.com/aquasecurity/kube-bench/releases/download/v${version}/kube-bench_${version}_linux_amd64.tar.gz#sha256=${sum}`;
const NEWER = releaseUrl("0.11.2", "26ecc7074560c761bd9fbc0f9dd4bb6b951b092c32654d96864607482e79ae42");
const OLDER = releaseUrl("0.6.8", "5f9c5231949bd022a6993f5297cc05bb80a1b7c36a43cefed0a8c8af26778863");

const MODES = ["none", "conservative", "dangerous", "reset"] as const;
const NEXT = 'Re-run with "apply=none" to generate a new report.';

/** The `cis-benchmark` action. Its remedies reach the daemons through `withCisFlags`. */
export function cisBenchmark(target: Target): Action<Context> {
  return defineAction({
    description: "Check this unit against the CIS Kubernetes Benchmark with kube-bench, or mend what that finds.",
    params: {
      apply: param.string({
        description:
          "none only reports, and is assumed. conservative adds the flags that are safe, and restarts their daemons. " +
          "dangerous also adds those that can break workloads, such as AlwaysPullImages. reset takes them all away.",
        // The Python worker declares no default.
        default: target === "node" ? undefined : "none",
        parse: oneOf(MODES),
      }),
      config: param.string({
        description:
          "The https, http or file URL of a zip or tar archive of kube-bench's checks. " +
          "An ending such as #sha256=SUM is verified, and http needs one.",
        default: CONFIG,
        parse: parseDownload,
      }),
      release: param.string({
        description:
          "The URL of an archive that holds kube-bench, in the same form as config. The default is for amd64. " +
          "upstream builds the latest release with the go snap.",
        default: target === "master" ? NEWER : OLDER,
        parse: (text) => (text === "" || text.toLowerCase() === "upstream" ? "upstream" : parseDownload(text)),
      }),
    },
    reconcile: true,
    async run(context: Context, { params: { apply = "none", config, release } }) {
      if (apply === "reset") {
        storeRemedyFlags(context, {});
        return { summary: `Reset is complete. ${NEXT}` };
      }
      const { prepare, remedy, report } = await import("./benchmark.ts");
      const command = await prepare(context, target, release, config);
      if (apply === "none") return report(context, command);
      return { summary: `${await remedy(context, command, apply === "dangerous")} ${NEXT}` };
    },
  });
}
