import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { runProgram } from "charmed-kubernetes-ts/program";

export interface Settings {
  readonly port: number;
  readonly metricsPort: number;
  readonly file: string;
  readonly token: string;
  readonly tls: { readonly cert: string; readonly key: string };
}

const LONGEST_NOTE = 4096;
const digest = (value = "") => createHash("sha256").update(value).digest();

runProgram(async ({ port, metricsPort, file, token, tls }: Settings, log) => {
  appendFileSync(file, "", { mode: 0o600 });
  const notes = createTlsServer(tls, async (request, response) => {
    const { authorization, "content-length": length } = request.headers;
    if (!timingSafeEqual(digest(authorization), digest(`Bearer ${token}`))) return response.writeHead(401).end();
    if (request.method !== "POST") return response.end(readFileSync(file));
    if (!(Number(length) <= LONGEST_NOTE)) return response.writeHead(413).end();
    const note = await text(request).catch(() => undefined);
    if (note !== undefined) appendFileSync(file, `${JSON.stringify(note)}\n`, { flush: true });
    return response.writeHead(204).end();
  });
  const metrics = createServer((_, response) => response.end(`notes_bytes ${statSync(file).size}\n`));
  await once(notes.listen(port), "listening");
  await once(metrics.listen(metricsPort, "127.0.0.1"), "listening");
  log.info({ port }, "Listening");
});
