/** Names in string order. They are stored backwards, so that taking the first one moves nothing. */
export class SortedSet {
  readonly #descending: string[] = [];

  get first(): string | undefined {
    return this.#descending.at(-1);
  }

  /** Makes `name` a member, or not. */
  toggle(name: string, wanted: boolean): void {
    let low = 0;
    let high = this.#descending.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#descending[middle] ?? "") > name) low = middle + 1;
      else high = middle;
    }
    const present = this.#descending[low] === name;
    if (wanted && !present) this.#descending.splice(low, 0, name);
    if (!wanted && present) this.#descending.splice(low, 1);
  }
}
