import { once } from "node:events";
import { createServer } from "node:http";
import { runProgram } from "charmed-kubernetes-ts/program";

export interface Settings {
  readonly port: number;
  readonly message: string;
}

runProgram(async ({ port, message }: Settings, log) => {
  const server = createServer((_, response) => {
    response.writeHead(200, { "content-type": "text/plain; charset=utf-8" }).end(`${message}\n`);
  });
  await once(server.listen(port), "listening");
  log.info({ port }, "Listening");
});
