const MASK = "[redacted]";
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)/gs;

/** Anything shorter is more likely a word than a credential, and masking it would garble messages. */
const SHORTEST_SECRET = 16;

/** The last line of defence: takes private keys and known secrets out of logs, statuses and errors. */
export class Redactor {
  readonly #secrets = new Set<string>();

  conceal(secret: string): void {
    if (secret.length >= SHORTEST_SECRET) this.#secrets.add(secret);
  }

  redact(text: string): string {
    let clean = text.replace(PRIVATE_KEY, MASK);
    for (const secret of this.#secrets) clean = clean.replaceAll(secret, MASK);
    return clean;
  }
}
