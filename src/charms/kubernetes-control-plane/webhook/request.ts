import type { IncomingMessage } from "node:http";
import * as v from "valibot";

/** Several times the largest tokens that identity providers issue. */
export const MOST_BODY_BYTES = 64 * 1024;

/** A review has about six objects and arrays. A body of nothing else takes thirty times its size to parse. */
const MANY_BRACKETS = /^(?:[^[{]*[[{]){100}/;

const tokenReview = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    apiVersion: v.picklist(["authentication.k8s.io/v1", "authentication.k8s.io/v1beta1"]),
    kind: v.literal("TokenReview"),
    spec: v.object({ token: v.pipe(v.string(), v.nonEmpty()) }),
  }),
);

export function parseReview(body: string): v.InferOutput<typeof tokenReview> | undefined {
  if (MANY_BRACKETS.test(body)) return undefined;
  const review = v.safeParse(tokenReview, body);
  return review.success ? review.output : undefined;
}

/** Undefined as soon as the body is known to pass the limit. */
export function readBody(request: IncomingMessage): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > MOST_BODY_BYTES) return resolve(undefined);
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > MOST_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    // Joining draws on Node's shared pool, whose slabs live long enough to wait for a full collection.
    request.on("end", () => resolve((chunks.length === 1 ? chunks[0] : Buffer.concat(chunks))?.toString()));
    request.on("error", reject);
  });
}
