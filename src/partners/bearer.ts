import type { HttpRequest } from "../machine/host.ts";
import type { Access } from "./reading.ts";

/** A request to the API server from the holder of a kubeconfig. */
export const bearer = (
  { url, ca, token }: Access,
  method: HttpRequest["method"],
  path: string,
  body?: object,
): HttpRequest => ({
  method,
  url: url + path,
  tls: { ca },
  headers: { authorization: `Bearer ${token}` },
  body: JSON.stringify(body),
});
