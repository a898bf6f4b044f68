"""Plays scenarios on ops.testing, as probe.ts does on the Harness. JSON comes on stdin, and goes to stdout."""

import datetime
import json
import pathlib
import re
import sys
import tempfile

import ops
from ops import testing

given = json.load(sys.stdin)
description = given["description"]


def time_of(moment):
    return moment and moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def policy_of(policy):
    return {
        "description": policy.get("description"),
        "rotate": policy.get("rotate") and ops.SecretRotate(policy["rotate"]),
        "expire": policy.get("expire") and datetime.datetime.fromisoformat(policy["expire"]),
    }


class Calls:
    def __init__(self, charm, event):
        self.model, self._event, self.offers, self.app_offers = charm.model, event, [], []

    def first(self, endpoint):
        return self.model.relations[endpoint][0]

    def event(self):
        units = [getattr(self._event, field, None) for field in ("unit", "departing_unit")]
        return [self._event.handle.kind.replace("_", "-"), *[unit and unit.name for unit in units]]

    def option(self, name):
        return self.model.config.get(name)

    def isLeader(self):
        return self.model.unit.is_leader()

    def relationIds(self, endpoint):
        return [relation.id for relation in self.model.relations[endpoint]]

    def units(self, endpoint):
        return sorted(unit.name for unit in self.first(endpoint).units)

    def remoteApp(self, endpoint):
        return self.first(endpoint).app.name

    def remoteAppData(self, endpoint):
        return dict(self.first(endpoint).data[self.first(endpoint).app])

    def remoteUnitData(self, endpoint):
        return dict(self.first(endpoint).data[min(self.first(endpoint).units, key=lambda unit: unit.name)])

    def ownAppData(self, endpoint):
        return dict(self.first(endpoint).data[self.model.app])

    def setUnitData(self, endpoint, data):
        self.first(endpoint).data[self.model.unit].update(data)

    def setAppData(self, endpoint, data):
        self.first(endpoint).data[self.model.app].update(data)

    def report(self, name, message):
        self.offers.append(ops.StatusBase.from_name(name, message))

    def reportApp(self, name, message):
        self.app_offers.append(ops.StatusBase.from_name(name, message))

    def setAppStatus(self, name, message):
        self.model.app.status = ops.StatusBase.from_name(name, message)

    def setPorts(self, *ports):
        self.model.unit.set_ports(*[ops.Port(*split_port(port)) for port in ports])

    def setVersion(self, version):
        self.model.unit.set_workload_version(version)

    def address(self, binding):
        return str(self.model.get_binding(binding).network.ingress_address)

    def storage(self, name):
        return [each.full_id for each in self.model.storages[name]]

    def resource(self, name):
        return self.model.resources.fetch(name).read_text()

    def plannedUnits(self):
        return self.model.app.planned_units()

    def cloud(self):
        spec = self.model.get_cloud_spec()
        return [spec.type, spec.name, spec.region, spec.credential.auth_type, spec.credential.attributes]

    def readSecret(self, ref):
        return self.model.get_secret(id=ref.get("uri"), label=ref.get("label")).get_content(refresh=True)

    def putSecret(self, label, content, policy={}):
        try:
            secret = self.model.get_secret(label=label)
        except ops.SecretNotFoundError:
            owner = self.model.unit if policy.get("owner") == "unit" else self.model.app
            owner.add_secret(content, label=label, **policy_of(policy))
            return
        secret.set_content(content)
        if any(policy_of(policy).values()):
            secret.set_info(**policy_of(policy))

    def secretInfo(self, label):
        info = self.model.get_secret(label=label).get_info()
        return [info.revision, info.rotation and info.rotation.value, time_of(info.expires), info.description]

    def grantSecret(self, label, endpoint):
        self.model.get_secret(label=label).grant(self.first(endpoint))

    def removeSecret(self, label):
        self.model.get_secret(label=label).remove_all_revisions()

    def params(self):
        return self._event.params

    def progress(self, line):
        self._event.log(line)

    def setResults(self, results):
        self._event.set_results(results)

    def fail(self, message):
        self._event.fail(message)


def split_port(port):
    number, _, protocol = str(port).partition("/")
    return ("icmp", None) if number == "icmp" else (protocol or "tcp", int(number))


def probe_of(calls, answers):
    class Probe(ops.CharmBase):
        def __init__(self, framework):
            super().__init__(framework)
            self.calls = None
            for name, event in self.on.events().items():
                if not name.startswith("collect_"):
                    framework.observe(event, self.run)
            framework.observe(self.on.collect_unit_status, self.collect_unit)
            framework.observe(self.on.collect_app_status, self.collect_app)

        def run(self, event):
            self.calls = Calls(self, event)
            for name, *args in calls:
                answers.append(getattr(self.calls, name)(*args))

        def collect_unit(self, event):
            for status in self.calls.offers:
                event.add_status(status)

        def collect_app(self, event):
            for status in self.calls.app_offers:
                event.add_status(status)

    return Probe


def relation_of(index, relation):
    units = relation.get("remoteUnits", {})
    by_number = {int(name.split("/")[1]): data for name, data in units.items()}
    common = {
        "id": relation.get("id", index),
        "local_app_data": relation.get("localAppData", {}),
        "local_unit_data": relation.get("localUnitData", {}),
    }
    if relation["endpoint"] == "peers":
        return testing.PeerRelation("peers", peers_data=by_number, **common)
    return testing.Relation(
        relation["endpoint"],
        remote_app_name=relation.get("remoteApp") or next(iter(units), "remote").split("/")[0],
        remote_app_data=relation.get("remoteAppData", {}),
        remote_units_data=by_number,
        **common,
    )


def secret_of(secret):
    return testing.Secret(
        secret.get("trackedContent", secret["content"]),
        latest_content=secret["content"],
        owner={"application": "app"}.get(secret.get("owner"), secret.get("owner")),
        label=secret.get("label"),
        **({"id": secret["uri"]} if "uri" in secret else {}),
        **policy_of(secret),
    )


def resource_of(name, content):
    path = pathlib.Path(tempfile.mkdtemp()) / name
    path.write_text(content)
    return testing.Resource(name=name, path=path)


def cloud_of(cloud):
    credential = testing.CloudCredential(
        auth_type=cloud["credential"]["authType"], attributes=cloud["credential"]["attributes"]
    )
    return testing.CloudSpec(cloud["type"], name=cloud["name"], region=cloud["region"], credential=credential)


def status_of(status):
    return ops.StatusBase.from_name(status["name"], status["message"]) if status else ops.UnknownStatus()


def load(state):
    relations = [relation_of(*each) for each in enumerate(state.pop("relations", []))]
    secrets = [secret_of(each) for each in state.pop("secrets", [])]
    storages = {id: testing.Storage(id.split("/")[0], index=int(id.split("/")[1])) for id in state.pop("storage", {})}
    ports = {"tcp": testing.TCPPort, "udp": testing.UDPPort}
    cloud = state.pop("cloud", None)
    networks = [
        testing.Network(name, [testing.BindAddress([testing.Address(first)])], ingress_addresses=[first])
        for name, (first, *_) in state.pop("networks", {}).items()
    ]
    loaded = testing.State(
        relations=relations,
        secrets=secrets,
        storages=storages.values(),
        networks=networks,
        resources=[resource_of(*each) for each in state.pop("resources", {}).items()],
        opened_ports=[ports[protocol](number) for protocol, number in map(split_port, state.pop("ports", []))],
        unit_status=status_of(state.pop("status", None)),
        app_status=status_of(state.pop("appStatus", None)),
        model=testing.Model(type="lxd", cloud_spec=cloud and cloud_of(cloud)),
        **state,
    )
    return loaded, relations, secrets, storages


def event_of(on, name, args, relations, secrets, storages):
    make = getattr(on, re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name))
    if name == "action":
        return make(args[0], params=args[1] if args[1:] else None)
    if name.startswith("relation"):
        relation = next((each for each in relations if each.endpoint == args[0]), testing.Relation(args[0]))
        unit = {"remote_unit": int(args[1].split("/")[1])} if args[1:] else {}
        if name == "relationDeparted" and unit:
            unit["departing_unit"] = unit["remote_unit"]
        return make(relation, **unit)
    if name.startswith("secret"):
        secret = secrets[args[0]] if args[0] < len(secrets) else testing.Secret({"key": "value"})
        return make(secret, **({"revision": args[1]} if args[1:] else {}))
    if name.startswith("storage"):
        return make(storages.get(args[0], testing.Storage("data")))
    return make()


def play(scenario):
    answers, failure = [], None
    context = testing.Context(
        probe_of(scenario.get("calls", []), answers),
        meta=description["metadata"],
        config=description["config"],
        actions=description["actions"],
        app_trusted="cloud" in scenario.get("state", {}),
        juju_version="3.6.11",
    )
    name, *args = scenario.get("event", ["updateStatus"])
    try:
        state, *subjects = load(scenario.get("state", {}))
        event = event_of(context.on, name, args, *subjects)
    except Exception:
        return {"outcome": "refused"}
    try:
        state = context.run(event, state)
    except testing.errors.InconsistentScenarioError:
        return {"outcome": "refused"}
    except testing.ActionFailed as error:
        state, failure = error.state, error.message
    except testing.errors.UncaughtCharmError:
        return {"outcome": "error"}
    relations = sorted(state.relations, key=lambda relation: relation.id)
    secrets = sorted(state.secrets, key=lambda secret: secret.label or "")
    return {
        "outcome": f"failed: {failure}" if failure else "done",
        "answers": answers,
        "status": [state.unit_status.name, state.unit_status.message],
        "appStatus": [state.app_status.name, state.app_status.message],
        "ports": sorted(f"{each.port}/{each.protocol}" if each.port else "icmp" for each in state.opened_ports),
        "workloadVersion": state.workload_version,
        "unitData": [each.local_unit_data for each in relations],
        "appData": [each.local_app_data for each in relations],
        "secrets": [
            [
                each.label,
                {"app": "application"}.get(each.owner, each.owner),
                each.latest_content,
                each.rotate and each.rotate.value,
                time_of(each.expire),
            ]
            for each in secrets
        ],
        "grants": [{id: sorted(names) for id, names in each.remote_grants.items()} for each in secrets],
        "results": context.action_results or {},
        "progress": context.action_logs,
    }


json.dump([play(scenario) for scenario in given["scenarios"]], sys.stdout)
