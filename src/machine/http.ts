import { type Host, type HttpRequest, type HttpResponse, UnreachableError } from "./host.ts";

/** For a caller to whom silence is an answer too: it resolves to undefined. */
export async function tryRequest(host: Host, request: HttpRequest): Promise<HttpResponse | undefined> {
  try {
    return await host.request(request);
  } catch (error) {
    if (error instanceof UnreachableError) return undefined;
    throw error;
  }
}
