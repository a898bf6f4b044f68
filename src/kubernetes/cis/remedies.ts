import { CIPHER_SUITES } from "../../pki/ciphers.ts";
import type { Flags } from "../extra-args.ts";

/** A check that did not pass. */
export interface Finding {
  readonly number: string;
  readonly description: string;
}

export interface Remedy {
  /** Checks are renumbered in each version of the benchmark, so they are known by their section and their words. */
  readonly section: string;
  readonly words: RegExp;
  /** Whether it can break a workload or overload the cluster. */
  readonly isDangerous: boolean;
  readonly component: string;
  readonly flags: Flags;
}

const admit = (plugin: string): Remedy => ({
  section: "1.2",
  words: new RegExp(`${plugin} is set`),
  isDangerous: true,
  component: "kube-apiserver",
  flags: { "enable-admission-plugins": [plugin] },
});

const REMEDIES: readonly Remedy[] = [
  admit("AlwaysPullImages"),
  admit("DenyServiceExternalIPs"),
  {
    section: "1.3",
    words: /--terminated-pod-gc-threshold/,
    isDangerous: false,
    component: "kube-controller-manager",
    // Kubernetes' default, which the benchmark wants to see spelt out.
    flags: { "terminated-pod-gc-threshold": 12_500 },
  },
  {
    section: "1.4",
    words: /--profiling/,
    isDangerous: false,
    component: "kube-scheduler",
    flags: { profiling: false },
  },
  {
    section: "4.2",
    words: /--event-qps|eventRecordQPS/,
    isDangerous: true,
    component: "kubelet",
    flags: { "event-qps": 0 },
  },
  {
    section: "4.2",
    words: /Strong Cryptographic Ciphers/,
    isDangerous: false,
    component: "kubelet",
    flags: { "tls-cipher-suites": CIPHER_SUITES.join() },
  },
];

export const remedyFor = ({ number, description }: Finding): Remedy | undefined =>
  REMEDIES.find(({ section, words }) => number.startsWith(`${section}.`) && words.test(description));
