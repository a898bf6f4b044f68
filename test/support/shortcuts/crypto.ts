import * as real from "node:crypto";
import { parsingOnce } from "./parsing-once.ts";

export * from "node:crypto";
export const { createPrivateKey, X509Certificate } = parsingOnce(real);
