"""Usage: call_jubilant.py JUJU METHOD ARGS KEYWORDS

Calls one method of jubilant.Juju, with arguments given as JSON, and prints what it returned or raised.
"""

import dataclasses
import json
import sys

import jubilant


def active_and_idle(status):
    return jubilant.all_active(status) and jubilant.all_agents_idle(status)


cli_binary, method = sys.argv[1:3]
args, keywords = map(json.loads, sys.argv[3:])
if method == "wait":
    keywords.update(ready=active_and_idle, error=jubilant.any_error)

juju = jubilant.Juju(model="lab", cli_binary=cli_binary)
try:
    outcome = {"returned": getattr(juju, method)(*args, **keywords)}
except (jubilant.CLIError, jubilant.TaskError, jubilant.WaitError, TimeoutError) as error:
    outcome = {"raised": f"{type(error).__name__}: {error}"}
print(json.dumps(outcome, default=dataclasses.asdict))
