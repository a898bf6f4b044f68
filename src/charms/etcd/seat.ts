import { createPublicKey } from "node:crypto";
import { blocked } from "../../juju/index.ts";
import { INSECURE_PORT, readConfig, type Seat } from "./config.ts";
import type { Etcd } from "./declarations.ts";
import { identify, obtainCertificates } from "./identity.ts";
import { currentCharter } from "./python/settings.ts";
import { installedSeries } from "./series.ts";
import { listeningPorts } from "./sockets.ts";

export async function describeSeat(context: Etcd, token: string, dataDir: string): Promise<Seat> {
  const { need, options } = context;
  const self = await need(identify);
  return {
    ...self,
    token,
    dataDir,
    options,
    identity: await need(obtainCertificates),
    servesV2: await needsV2(context),
  };
}

/** 3.6 can follow only where no member serves v2, so 3.5 does only while units may run the Python charm, which needs it. */
async function needsV2(context: Etcd): Promise<boolean> {
  const series = installedSeries(context.host);
  return series === "3.5" ? !!(await currentCharter(context))?.pythonEra : series === "3.4";
}

/** Refuses options that are each valid, but on which etcd would not start, or not be reached. */
export function checkSeat({ host }: Etcd, { options, identity }: Seat): void {
  const { port, management_port, heartbeat_interval, election_timeout, tls_cipher_suites } = options;
  const ports = [port, management_port, ...(options.bind_with_insecure_http ? [INSECURE_PORT] : [])];
  const shared = ports.find((each, index) => ports.indexOf(each) !== index);
  if (shared) throw blocked(`Port ${shared} is given twice: change port or management_port`);

  const own = readConfig(host)?.ports ?? [];
  const taken = listeningPorts(host).filter((each) => !own.includes(each));
  const busy = ports.find((each) => taken.includes(each));
  if (busy) throw blocked(`Another program listens on port ${busy}: stop it, or choose another port`);

  if (election_timeout < 5 * heartbeat_interval) {
    throw blocked(`election_timeout must be at least five times heartbeat_interval: ${5 * heartbeat_interval} or more`);
  }
  const keyType = createPublicKey(identity.server.key).asymmetricKeyType === "rsa" ? "RSA" : "ECDSA";
  // gRPC clients offer no other kind.
  if (!tls_cipher_suites.some((suite) => suite.startsWith(`TLS_ECDHE_${keyType}_`) && !suite.includes("_CBC_"))) {
    throw blocked(`tls_cipher_suites fits no ${keyType} key: add TLS_ECDHE_${keyType}_WITH_AES_128_GCM_SHA256`);
  }
}
