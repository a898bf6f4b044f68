import { once } from "node:events";
import { connect, type TLSSocket } from "node:tls";

export interface Answer {
  readonly status: number;
  readonly body: string;
}

export function post(body: string): Buffer {
  const headers = [
    "POST /v1?timeout=30s HTTP/1.1",
    "Host: 127.0.0.1",
    "User-Agent: Go-http-client/1.1",
    `Content-Length: ${Buffer.byteLength(body)}`,
    "Accept: application/json, */*",
    "Content-Type: application/json",
    "Accept-Encoding: gzip",
  ];
  return Buffer.from(`${headers.join("\r\n")}\r\n\r\n${body}`);
}

/** A request as kube-apiserver words it. */
export function reviewOf(token: string): Buffer {
  const spec = { token, audiences: ["https://kubernetes.default.svc"] };
  const review = { kind: "TokenReview", apiVersion: "authentication.k8s.io/v1", metadata: {}, spec };
  return post(JSON.stringify({ ...review, status: { user: {} } }));
}

/** One request at a time over TLS. Node's own client costs more than the webhook does, and would be what is measured. */
export class Connection {
  #received = "";
  #pending: { resolve(answer: Answer): void; reject(error: Error): void } | undefined;

  private constructor(private readonly socket: TLSSocket) {
    socket.setNoDelay().setEncoding("latin1");
    socket.on("data", (text: string) => this.#receive(text));
    socket.on("error", (error) => this.#pending?.reject(error));
    socket.on("close", () => this.#pending?.reject(new Error("The webhook closed a connection without answering")));
  }

  static async open(port: number, ca: string): Promise<Connection> {
    const socket = connect({ host: "127.0.0.1", port, ca });
    await once(socket, "secureConnect");
    return new Connection(socket);
  }

  send(request: Buffer): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
      this.socket.write(request, (error) => error && reject(error));
    });
  }

  close(): void {
    this.socket.destroy();
  }

  #receive(text: string): void {
    const received = this.#received + text;
    const start = received.indexOf("\r\n\r\n") + 4;
    const length = Number(/content-length: (\d+)/i.exec(received)?.[1] ?? 0);
    const isWhole = start >= 4 && received.length >= start + length;
    this.#received = isWhole ? "" : received;
    if (isWhole) this.#pending?.resolve({ status: Number(received.slice(9, 12)), body: received.slice(start) });
  }
}
