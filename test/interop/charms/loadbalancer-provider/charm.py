import json
import subprocess

import ops
from loadbalancer_interface import LBConsumers


def forward(port, backend):
    """Passes TLS through, so clients see the backend's own certificate."""
    unit = f"forward-{port}"
    if subprocess.run(["systemctl", "is-active", "--quiet", f"{unit}.socket"]).returncode == 0:
        return
    listen = f"--socket-property=ListenStream={port}"
    subprocess.run(["systemd-run", f"--unit={unit}", listen, "/lib/systemd/systemd-socket-proxyd", backend], check=True)


class Provider(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.consumers = LBConsumers(self, "lb-consumers")
        framework.observe(self.consumers.on.requests_changed, self.answer)
        framework.observe(self.on.report_action, self.report)

    def answer(self, _):
        for request in self.consumers.new_requests:
            if not request.backends:
                continue
            for port, backend_port in request.port_mapping.items():
                forward(port, f"{request.backends[0]}:{backend_port}")
            request.response.address = str(self.model.get_binding("lb-consumers").network.ingress_address)
            self.consumers.send_response(request)
        self.unit.status = ops.ActiveStatus()

    def report(self, event):
        read = {
            request.name: {
                "protocol": request.protocol.value,
                "public": request.public,
                "ports": request.port_mapping,
                "backends": request.backends,
                "checks": [[check.port, check.path] for check in request.health_checks],
            }
            for request in self.consumers.all_requests
        }
        event.set_results({"read": json.dumps(read)})


ops.main(Provider)
