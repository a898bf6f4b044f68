import * as real from "pino";

let model;

/** Every hook makes a logger with the same options, so each gets the first one with a destination of its own. */
export function pino(options, destination) {
  model ??= real.pino(options, destination);
  return Object.assign(Object.create(model), { [real.pino.symbols.streamSym]: destination });
}
