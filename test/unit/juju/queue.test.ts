import { describe, expect, test } from "vitest";
import {
  claimData,
  GRANT,
  holdersOf,
  nextGrant,
  readClaim,
  readGrant,
  TURN_MS,
} from "../../../src/juju/rollout/queue.ts";

/** An application's claims, and a leader that answers each as it comes. */
class Queue {
  claims = new Map();
  grant = readGrant({});
  now = 10 * TURN_MS;
  /** The holders of each grant so far. */
  batches = [];
  #nonce = 0;

  constructor(size, batch) {
    this.units = Array.from({ length: size }, (_, n) => `w/${n}`);
    this.batch = batch;
  }

  get holders() {
    return holdersOf(this.grant).map(({ unit }) => unit);
  }

  answer(afterMs = 0) {
    this.now += afterMs;
    const claims = [...this.claims].map(([unit, claim]) => ({ unit, halts: [], ...claim }));
    const [before, grant] = [this.grant.ticket, nextGrant(claims, this.grant, this.now, this.units.length)];
    this.grant = readGrant({ [GRANT]: JSON.stringify(grant) });
    if (grant.ticket && grant.ticket !== before) this.batches.push(this.holders);
    return this.holders;
  }

  #change(units, claimOf) {
    for (const unit of units) {
      this.claims.set(unit, claimOf(this.claims.get(unit)));
      this.answer();
    }
    return this.holders;
  }

  ask = (change, units = this.units) =>
    this.#change(units, (claim) => ({ ...claim, ticket: `${change}-${++this.#nonce}`, batch: this.batch }));
  pass = (units = this.holders) => this.#change(units, ({ ticket }) => ({ passed: ticket }));
  withdraw = (units, halts = []) => this.#change(units, () => ({ halts }));

  /** Resolves to the size of each batch since it was last asked. */
  finish() {
    while (this.holders.length > 0) this.pass();
    return this.batches.splice(0).map(({ length }) => length);
  }
}

test("one unit goes first, and then batches", () => {
  const queue = new Queue(8, 3);
  expect([queue.ask("a"), queue.pass()]).toEqual([["w/0"], ["w/1", "w/2", "w/3"]]);
  expect([queue.finish(), queue.grant.done]).toEqual([[1, 3, 3, 1], 8]);
});

test("the grant stands until its whole batch is through, whoever asks or finishes meanwhile", () => {
  const queue = new Queue(8, 3);
  queue.ask("a", queue.units.slice(0, 5));
  queue.pass();
  const { grant } = queue;
  queue.ask("a", queue.units.slice(5));
  queue.pass(["w/1", "w/3"]);
  expect(queue.grant).toEqual(grant);
});

test("a batch is as small as any of its units asks, and never mixes changes", () => {
  const queue = new Queue(6, 4);
  queue.ask("a", ["w/0", "w/1", "w/3"]);
  queue.ask("b", ["w/2"]);
  queue.batch = 2;
  queue.ask("a", ["w/4", "w/5"]);
  expect(queue.pass()).toEqual(["w/1", "w/3"]);
});

test("the same change is tried by one unit again, once all are through or after a pause", () => {
  const queue = new Queue(5, 4);
  for (const [units, pauseMs] of [
    [5, 0],
    [3, TURN_MS],
    [5, 0],
  ]) {
    queue.ask("a", queue.units.slice(0, units));
    expect(queue.finish()).toEqual([1, units - 1]);
    queue.answer(pauseMs);
  }
});

test("a unit that keeps asking starves no other", () => {
  const queue = new Queue(3, 1);
  queue.ask("a");
  queue.pass();
  queue.ask("a", ["w/0"]);
  expect([queue.pass(), queue.pass()]).toEqual([["w/2"], ["w/0"]]);
});

describe("a holder that falls silent", () => {
  test("loses the turn to one other unit, and does not get it back on the same ticket", () => {
    const queue = new Queue(5, 3);
    queue.ask("a");
    expect([queue.answer(TURN_MS - 1), queue.answer(1)]).toEqual([["w/0"], ["w/1"]]);
    expect(queue.finish()).toEqual([1, 1, 3]);
    expect(queue.ask("a", ["w/0"])).toEqual(["w/0"]);
  });

  test("keeps it while nobody else asks", () => {
    const queue = new Queue(3, 1);
    queue.ask("a", ["w/1"]);
    expect(queue.answer(9 * TURN_MS)).toEqual(["w/1"]);
  });

  test("in the last batch does not vouch for a rollout long after", () => {
    const queue = new Queue(4, 3);
    queue.ask("a");
    queue.pass();
    queue.pass(["w/1", "w/2"]);
    expect([queue.answer(TURN_MS), queue.answer(TURN_MS)]).toEqual([[], []]);
    queue.ask("a", ["w/0", "w/1", "w/2"]);
    expect([queue.grant.proven, queue.grant.done]).toEqual([undefined, 0]);
  });
});

describe("when the first unit backs out", () => {
  test("nobody is granted the tickets that the others are withdrawing", () => {
    const queue = new Queue(100, 10);
    queue.ask("a");
    queue.withdraw(["w/0"], ["bad"]);
    queue.withdraw(queue.units.slice(1));
    expect([queue.batches, queue.grant.halts]).toEqual([[["w/0"]], { bad: "w/0" }]);
  });

  test("the others ask again, and one of them goes first", () => {
    const queue = new Queue(5, 3);
    queue.ask("a");
    expect([queue.withdraw(["w/0"]), queue.grant.lapsed.length]).toEqual([[], 4]);
    queue.ask("a", queue.units.slice(1));
    expect(queue.finish()).toEqual([1, 1, 3]);
  });

  test("units that go one at a time keep their tickets", () => {
    const queue = new Queue(3, 1);
    queue.ask("a");
    expect(queue.withdraw(["w/0"])).toEqual(["w/1"]);
  });
});

test("a claim survives its databag", () => {
  const claim = { ticket: "a-2", batch: 3, passed: "a-1", halts: ["x", "y"] };
  expect(readClaim(claimData(claim))).toEqual(claim);
});

test.each(["", "{", "null", '{"others": 1}'])("the grant %j gives nobody the turn", (text) => {
  expect(holdersOf(readGrant({ [GRANT]: text }))).toEqual([]);
});

describe("as the first release wrote them", () => {
  const tickets = { "cp/0": "0a1b2c3d4e5f", "cp/1": "f5e4d3c2b1a0", "cp/2": "123456abcdef" };
  const claims = Object.entries(tickets).map(([unit, ticket]) => ({
    unit,
    ...readClaim({ "charm.v1.turn-ticket": ticket }),
  }));
  const grantOf = (rest) =>
    readGrant({ "charm.v1.turn": JSON.stringify({ unit: "cp/1", ticket: tickets["cp/1"], ...rest }) });

  test("a grant stands, and then passes on in a form that its units read", () => {
    const last = grantOf({ since: 1000 });
    expect(nextGrant(claims, last, 2000, 3)).toEqual(last);
    const rest = claims.filter(({ unit }) => unit !== "cp/1");
    expect(nextGrant(rest, last, 2000, 3)).toMatchObject({
      unit: "cp/2",
      ticket: tickets["cp/2"],
      since: 2000,
      others: [],
    });
  });

  test("the grant of a unit that had halted, which has no time, does not hold the others for ever", () => {
    expect(nextGrant(claims, grantOf({}), TURN_MS, 3).unit).toBe("cp/2");
  });
});
