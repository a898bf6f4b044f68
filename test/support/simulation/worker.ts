import { parentPort } from "node:worker_threads";
import { simulate } from "./simulate.ts";

// Stack traces are slow to capture, and a few frames are enough to find a failure.
Error.stackTraceLimit = 4;

parentPort.on("message", async (job) => parentPort.postMessage(await simulate(job)));
