import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";

/** Unlike iterating over a socket, this leaves it open for writing. */
function readToEnd(socket: Socket): Promise<Buffer> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    socket.on("data", (chunk: Buffer) => chunks.push(chunk));
    socket.on("end", () => resolve(Buffer.concat(chunks)));
    socket.on("error", reject);
  });
}

/** Serves a Unix socket on which each connection is one request, ended by a half-close, and its reply. */
export async function serve(path: string, answer: (request: Buffer) => Buffer | Promise<Buffer>): Promise<Server> {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    readToEnd(socket)
      .then(answer)
      .then(
        (reply) => socket.end(reply),
        () => socket.destroy(),
      );
  });
  rmSync(path, { force: true });
  await once(server.listen(path), "listening");
  return server;
}

export function ask(path: string, request: Buffer): Promise<Buffer> {
  return readToEnd(connect(path).end(request));
}
