/** The CIS Kubernetes Benchmark, run by kube-bench. */
export { cisBenchmark } from "./action.ts";
export { withCisFlags } from "./flags.ts";
