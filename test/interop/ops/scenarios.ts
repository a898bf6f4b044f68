/**
 * Each has a state, an event, and the calls that the probe makes. `shows` is what is compared, and what both kits must
 * give. Where they differ on purpose, `ops` is what ops.testing gives, and the manual has a row of that name.
 */
const db = { endpoint: "db", remoteUnits: { "pg/0": { host: "a" }, "pg/1": {} }, remoteAppData: { name: "shop" } };
const peers = { endpoint: "peers", remoteUnits: { "probe/1": {} }, localAppData: { epoch: "1" } };
const withDb = { relations: [db] };
const leading = { leader: true, relations: [db] };
const uri = "secret:aaaaaaaaaaaaaaaaaaaa";
const [older, content] = [{ password: "old" }, { password: "new" }];
const own = { label: "login", owner: "application", content };
const foreign = { uri, content };
const owning = { ...leading, secrets: [own] };
const end = "2027-01-01T00:00:00Z";
const cloud = { type: "ec2", name: "aws", region: "r1", credential: { authType: "key", attributes: { id: "x" } } };

const [DONE, REFUSED, ERROR] = ["done", "refused", "error"].map((outcome) => ({ outcome }));
const refuses = (state, event) => ({ state, event, shows: REFUSED });
const gives = (answer, call, state, event) => ({ state, event, calls: [call], shows: { answers: [answer] } });
const leaves = (shows, calls, state, event) => ({ state, event, calls, shows });
const fails = (call, state) => leaves(ERROR, [call], state);
const typed = (params) => ["action", "typed", params];
const act = (shows, ...calls) => leaves(shows, calls, {}, ["action", "plain"]);
const butOps = (ops, scenario) => ({ ...scenario, ops });

export const ALIKE = {
  "an option has its default": gives("hello", ["option", "word"]),
  "an option has its value": gives(0, ["option", "count"], { config: { count: 0 } }),
  "an option with no default is unset": gives(null, ["option", "count"]),
  "a secret option is a URI": gives(uri, ["option", "token"], { config: { token: uri } }),
  "an unknown option in the state": refuses({ config: { wrod: "a" } }),
  "an option of the wrong type": refuses({ config: { count: "1" } }),
  "a secret option that is no URI": refuses({ config: { token: "hunter2" } }),
  "an unknown field of the state": refuses({ leeder: true }),
  "an unknown status in the state": refuses({ status: { name: "fine", message: "" } }),
  "a port that cannot be in the state": refuses({ ports: ["70000/tcp"] }),

  "a unit is no leader by default": gives(false, ["isLeader"]),
  "a leader knows it": gives(true, ["isLeader"], { leader: true }),
  "one unit is planned by default": gives(1, ["plannedUnits"]),

  "an endpoint with no relation": gives([], ["relationIds", "db"]),
  "a relation keeps its id": gives([7], ["relationIds", "db"], { relations: [{ ...db, id: 7 }] }),
  "remote units": gives(["pg/0", "pg/1"], ["units", "db"], withDb),
  "peers leave this unit out": gives(["probe/1"], ["units", "peers"], { relations: [peers] }),
  "the remote application": gives("pg", ["remoteApp", "db"], withDb),
  "remote application data": gives({ name: "shop" }, ["remoteAppData", "db"], withDb),
  "remote unit data": gives({ host: "a" }, ["remoteUnitData", "db"], withDb),
  "a follower reads the peers' application data": gives({ epoch: "1" }, ["ownAppData", "peers"], {
    relations: [peers],
  }),
  "a follower may not read other application data of its own": fails(["ownAppData", "db"], withDb),
  "unit data is written": leaves({ unitData: [{ a: "1" }] }, [["setUnitData", "db", { a: "1" }]], withDb),
  "an empty value deletes a key": leaves({ unitData: [{}] }, [["setUnitData", "db", { a: "" }]], {
    relations: [{ ...db, localUnitData: { a: "1" } }],
  }),
  "a value that is not text": fails(["setUnitData", "db", { a: 1 }], withDb),
  "a leader writes application data": leaves({ appData: [{ a: "1" }] }, [["setAppData", "db", { a: "1" }]], leading),
  "a follower may not": fails(["setAppData", "db", { a: "1" }], withDb),
  "an unknown endpoint in a call": fails(["relationIds", "bd"]),
  "an unknown endpoint in the state": refuses({ relations: [{ endpoint: "bd" }] }),
  "two relations with one id": refuses({
    relations: [
      { ...db, id: 1 },
      { endpoint: "one", id: 1 },
    ],
  }),
  "a databag in the state that is not text": refuses({ relations: [{ ...db, remoteAppData: { port: 5432 } }] }),
  "this unit among its own peers": refuses({ relations: [{ ...peers, remoteUnits: { "probe/0": {} } }] }),
  "an event of a relation that is not in the state": refuses({}, ["relationCreated", "db"]),
  "joined names its unit": gives(["db-relation-joined", "pg/1", null], ["event"], withDb, [
    "relationJoined",
    "db",
    "pg/1",
  ]),
  "departed names who leaves": gives(["db-relation-departed", "pg/1", "pg/1"], ["event"], withDb, [
    "relationDeparted",
    "db",
    "pg/1",
  ]),
  "a relation that is being broken is left out": gives([], ["relationIds", "db"], withDb, ["relationBroken", "db"]),

  "the most urgent status wins, and the first among equals": leaves({ status: ["blocked", "b"] }, [
    ["report", "waiting", "a"],
    ["report", "blocked", "b"],
    ["report", "blocked", "c"],
  ]),
  "maintenance comes before waiting": leaves({ status: ["maintenance", "b"] }, [
    ["report", "waiting", "a"],
    ["report", "maintenance", "b"],
  ]),
  "a leader collects the application's status": leaves(
    { appStatus: ["waiting", "b"] },
    [
      ["reportApp", "active", "a"],
      ["reportApp", "waiting", "b"],
    ],
    leading,
  ),
  "a follower collects none": leaves({ appStatus: ["unknown", ""] }, [["reportApp", "active", "a"]]),
  "a follower may not set it": fails(["setAppStatus", "active", "a"]),
  "ports are exactly those set": leaves({ ports: ["80/tcp", "81/udp"] }, [["setPorts", 80, "81/udp"]], {
    ports: ["443/tcp"],
  }),
  "a port that cannot be": fails(["setPorts", 70_000]),
  "the workload's version": leaves({ workloadVersion: "1.2" }, [["setVersion", "1.2"]]),

  "an extra binding has its address": gives("10.9.0.4", ["address", "admin"], { networks: { admin: ["10.9.0.4"] } }),
  "an unknown binding in the state": refuses({ networks: { nimda: ["10.9.0.4"] } }),
  "an unknown binding in a call": fails(["address", "nimda"]),
  "storage is listed": gives(["data/1"], ["storage", "data"], { storage: { "data/1": "/srv" } }),
  "unknown storage in the state": refuses({ storage: { "logs/0": "/srv" } }),
  "unknown storage in a call": fails(["storage", "logs"]),
  "an event of storage that is not in the state": refuses({}, ["storageAttached", "data/0"]),
  "a resource is fetched": gives("text", ["resource", "tool"], { resources: { tool: "text" } }),
  "an unknown resource in the state": refuses({ resources: { loot: "text" } }),
  "an unknown resource in a call": fails(["resource", "loot"]),
  "a trusted charm gets the cloud": gives(["ec2", "aws", "r1", "key", { id: "x" }], ["cloud"], { cloud }),

  "a secret is read by its URI": gives(content, ["readSecret", { uri }], { secrets: [foreign] }),
  "its latest content is read": gives(content, ["readSecret", { uri }], {
    secrets: [{ ...foreign, trackedContent: older }],
  }),
  "a follower reads the application's secret": gives(content, ["readSecret", { label: "login" }], { secrets: [own] }),
  "a secret is made with its policy": leaves(
    { secrets: [["login", "application", content, "daily", end]] },
    [["putSecret", "login", content, { rotate: "daily", expire: end }]],
    leading,
  ),
  "a policy is changed": leaves(
    { secrets: [["login", "application", content, "weekly", null]] },
    [["putSecret", "login", content, { rotate: "weekly" }]],
    owning,
  ),
  "content is changed": leaves(
    { secrets: [["login", "application", older, null, null]] },
    [["putSecret", "login", older]],
    owning,
  ),
  "a follower makes a secret of its own": leaves({ secrets: [["mine", "unit", content, null, null]] }, [
    ["putSecret", "mine", content, { owner: "unit" }],
  ]),
  "a key that Juju refuses": fails(["putSecret", "login", { PW: "a" }], leading),
  "an owner is told about its secret": gives([1, "daily", null, "Signs in"], ["secretInfo", "login"], {
    leader: true,
    secrets: [{ ...own, rotate: "daily", description: "Signs in" }],
  }),
  "a secret is granted": leaves({ grants: [{ 0: ["pg"] }] }, [["grantSecret", "login", "db"]], owning),
  "a secret is removed": leaves({ secrets: [] }, [["removeSecret", "login"]], owning),
  "a secret with no content": refuses({ secrets: [{ content: {} }] }),
  "an unknown policy": refuses({ secrets: [{ ...own, rotate: "often" }] }),
  "an event of a secret that is not in the state": refuses({}, ["secretChanged", 0]),
  "the rotation of another's secret": refuses({ secrets: [foreign] }, ["secretRotate", 0]),
  "the owner hears of a rotation": gives(["secret-rotate", null, null], ["event"], owning, ["secretRotate", 0]),
  "and of an expiry": gives(["secret-expired", null, null], ["event"], owning, ["secretExpired", 0, 1]),

  "an unknown action": refuses({}, ["action", "pliant"]),
  "an unknown parameter": refuses({}, typed({ name: "a", cuont: 1 })),
  "a parameter of the wrong type": refuses({}, typed({ name: 1 })),
  "an object that is none": refuses({}, typed({ name: "a", limits: 1 })),
  "lists, objects and choices": gives(
    { name: "a", count: 1, speed: "fast", tags: ["x"], limits: { cpu: 2 } },
    ["params"],
    {},
    typed({ name: "a", count: 1, speed: "fast", tags: ["x"], limits: { cpu: 2 } }),
  ),
  "results nest": act({ results: { a: { b: "c" } } }, ["setResults", { a: { b: "c" } }]),
  "a result's key that Juju refuses": act(ERROR, ["setResults", { Bad_Key: "c" }]),
  "progress is kept": act({ progress: ["half"] }, ["progress", "half"]),
  "a failed action has results": act(
    { outcome: "failed: no", results: { done: "half" } },
    ["setResults", { done: "half" }],
    ["fail", "no"],
  ),
};

export const DIFFERENT = {
  "No status is offered": butOps({ status: ["unknown", ""] }, leaves({ status: ["active", "Ready"] }, [])),
  "An unknown option is read": butOps(DONE, fails(["option", "wrod"])),
  "A whole number for a `float` option": butOps(REFUSED, leaves(DONE, [], { config: { ratio: 1 } })),
  "A secret is missing": butOps(ERROR, leaves(DONE, [["readSecret", { uri }]])),
  "A follower makes the application's secret": butOps(DONE, fails(["putSecret", "login", content])),
  "A resource is not attached": butOps(ERROR, leaves(DONE, [["resource", "tool"]])),
  "The application is not trusted": butOps(ERROR, leaves(DONE, [["cloud"]])),
  "A required parameter is missing": butOps(DONE, refuses({}, typed({}))),
  "A parameter is not among its choices": butOps(DONE, refuses({}, typed({ name: "a", speed: "warp" }))),
  "A string is given for a list": butOps(DONE, refuses({}, typed({ name: "a", tags: "a" }))),
  "A parameter is left out": butOps(
    { answers: [{ name: "a" }] },
    gives({ name: "a", count: 3, tags: [], limits: {} }, ["params"], {}, typed({ name: "a" })),
  ),
  "A result is a number": butOps({ results: { n: 1 } }, act({ results: { n: "1" } }, ["setResults", { n: 1 }])),
  "`leader-elected` on a follower": butOps(DONE, refuses({}, ["leaderElected"])),
  "More relations than the `limit`": butOps(
    DONE,
    refuses({ relations: ["a", "b"].map((remoteApp) => ({ endpoint: "one", remoteApp })) }),
  ),
  "Relations during `install`": butOps({ answers: [[0]] }, gives([], ["relationIds", "db"], withDb, ["install"])),
  "Units during `-relation-created`": butOps(
    { answers: [["pg/0", "pg/1"]] },
    gives([], ["units", "db"], withDb, ["relationCreated", "db"]),
  ),
  "The unit that has departed": butOps(
    { answers: [["pg/0", "pg/1"]] },
    gives(["pg/0"], ["units", "db"], withDb, ["relationDeparted", "db", "pg/1"]),
  ),
  "Peers are planned units": butOps({ answers: [1] }, gives(2, ["plannedUnits"], { relations: [peers] })),
};
