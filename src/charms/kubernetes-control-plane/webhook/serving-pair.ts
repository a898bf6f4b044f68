import { readFileSync } from "node:fs";
import type { Server } from "node:https";
import type { Logger } from "pino";
import type { KeyPair } from "../../../pki/certificate.ts";

export const readPair = ({ cert, key }: KeyPair): KeyPair => ({
  cert: readFileSync(cert, "utf8"),
  key: readFileSync(key, "utf8"),
});

/** Has each new connection get the pair that is in these files now. There are few, since the API server keeps them open. */
export function followPair(server: Server, files: KeyPair, first: KeyPair, log: Logger): void {
  let served = first.cert;
  server.prependListener("connection", () => {
    try {
      const pair = readPair(files);
      if (pair.cert !== served) server.setSecureContext(pair);
      served = pair.cert;
    } catch (error) {
      log.warn(`Keeping the last certificate: ${error}`);
    }
  });
}
