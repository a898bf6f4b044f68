import { type Host, type HttpRequest, type HttpResponse, UnreachableError } from "./host.ts";

/** For a caller to whom silence is an answer too. It resolves to undefined, or to what `whenSilent` makes of the reason. */
export async function tryRequest<T = undefined>(
  host: Host,
  request: HttpRequest,
  whenSilent?: (reason: string) => T,
): Promise<HttpResponse | T> {
  try {
    return await host.request(request);
  } catch (error) {
    if (error instanceof UnreachableError) return whenSilent?.(error.message) as T;
    throw error;
  }
}
